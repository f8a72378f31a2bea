//go:build unix

package gateway

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/netip"
	"os/exec"
	"sync"
	"syscall"
	"time"

	"github.com/cordon-sandbox/cordon/internal/base/hint"
)

const (
	commandStartTime = 30 * time.Second
	commandStopTime  = 2 * time.Second
	commandPollTime  = 10 * time.Millisecond
)

// StartProxyCommand runs line with /bin/sh, and waits until it accepts on port
// of 127.0.0.1. ctx covers only that wait. exited yields one error, never nil,
// when the command ends. stop ends its whole process group.
func StartProxyCommand(
	ctx context.Context, line string, port uint16, env []string, log io.Writer,
) (exited <-chan error, stop func(), err error) {
	address := netip.AddrPortFrom(netip.AddrFrom4([4]byte{127, 0, 0, 1}), port)
	ctx, cancel := context.WithTimeout(ctx, commandStartTime)
	defer cancel()
	if accepts(ctx, address) {
		return nil, nil, hint.Wrap(fmt.Errorf("proxy command: %s is already in use", address),
			"stop what listens there, or choose another port")
	}
	group, killGroup, err := startGroup()
	if err != nil {
		return nil, nil, fmt.Errorf("proxy command: %w", err)
	}
	cmd := exec.Command("/bin/sh", "-c", line)
	// Not the workspace, where the sandbox could plant what the command loads.
	cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr = "/", env, log, log
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pgid: group}
	cmd.WaitDelay = 100 * time.Millisecond // Its children may keep the log open.
	if err := cmd.Start(); err != nil {
		killGroup()
		return nil, nil, fmt.Errorf("proxy command: %w", err)
	}
	outcome, ended := make(chan error, 1), make(chan struct{})
	go func() {
		_ = cmd.Wait() // Any end is a failure, and the state says which.
		outcome <- errors.New("the proxy command ended: " + cmd.ProcessState.String())
		close(ended)
	}()
	stop = sync.OnceFunc(func() {
		_ = syscall.Kill(-group, syscall.SIGTERM)
		select {
		case <-ended:
		case <-time.After(commandStopTime):
		}
		killGroup()
		_ = cmd.Process.Kill() // In case it has left the group.
		<-ended
	})
	for !accepts(ctx, address) {
		select {
		case <-time.After(commandPollTime):
			continue
		case err = <-outcome:
		case <-ctx.Done():
			err = fmt.Errorf("waiting for the proxy command: %w", ctx.Err())
		}
		stop()
		fix := fmt.Sprintf("the command must stay in the foreground and listen on %s", address)
		return nil, nil, hint.Wrap(err, fix)
	}
	return outcome, stop, nil
}

// startGroup makes a process group whose leader kills it when a pipe from this
// process closes, which happens however this process ends. The leader is not
// reaped before kill, so the group's number cannot pass to a stranger.
func startGroup() (group int, kill func(), err error) {
	leader := exec.Command("/bin/sh", "-c", `trap '' TERM HUP INT; read -r line; kill -s KILL 0`)
	leader.Dir, leader.Env = "/", []string{}
	leader.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if _, err := leader.StdinPipe(); err != nil {
		return 0, nil, err
	}
	if err := leader.Start(); err != nil {
		return 0, nil, err
	}
	return leader.Process.Pid, func() {
		_ = syscall.Kill(-leader.Process.Pid, syscall.SIGKILL)
		_ = leader.Wait() // It was killed.
	}, nil
}

func accepts(ctx context.Context, address netip.AddrPort) bool {
	conn, err := systemDial(ctx, address)
	if err == nil {
		conn.Close()
	}
	return err == nil
}
