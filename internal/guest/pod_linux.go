package guest

import (
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"os/signal"
	"slices"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/cordon-sandbox/cordon/internal/proto/wire"
	"github.com/cordon-sandbox/cordon/internal/sys/seccomp"
)

// A pod's guest is started by an exec, since the output of its first process
// would be logged. That process starts as a shell, through which commands could
// get at the network, so the guest has it become an anchor: undumpable, and
// alive for as long as the guest is.
const anchorSocket = "/.cordon/anchor"

// anchorLine stays open until the guest ends.
var anchorLine net.Conn //nolint:unused // It keeps the collector from closing it.

// enterPod reports whether this process has done its job already.
func enterPod() (finished bool, err error) {
	switch {
	case slices.Contains(os.Args, wire.AnchorArgument):
		return true, holdPod()
	case slices.Contains(os.Args, wire.PodArgument):
		if err := dropAnchor(); err != nil || !slices.Contains(os.Args, wire.SealArgument) {
			return false, err
		}
		return serveUnshared(), nil
	case isUnshared():
		if listener, err := net.Listen("tcp4", "127.0.0.1:0"); err != nil || listener.Close() != nil {
			os.Exit(statusNoLoopback)
		}
	}
	return false, nil
}

const (
	unsharedArgument = "unshared"
	statusNoLoopback = 99
)

func isUnshared() bool { return slices.Contains(os.Args, unsharedArgument) }

// serveUnshared runs the guest again in a network namespace of its own, and
// reports whether that worked. It does under gVisor, which raises the loopback
// there by itself. Elsewhere the pod's seccomp profile forbids it.
func serveUnshared() bool {
	same := func(id int) []syscall.SysProcIDMap {
		return []syscall.SysProcIDMap{{ContainerID: id, HostID: id, Size: 1}}
	}
	inner := &exec.Cmd{
		Path: os.Args[0], Args: []string{os.Args[0], unsharedArgument},
		Stdin: os.Stdin, Stdout: os.Stdout, Stderr: os.Stderr,
		SysProcAttr: &syscall.SysProcAttr{
			Cloneflags:  unix.CLONE_NEWUSER | unix.CLONE_NEWNET,
			UidMappings: same(os.Geteuid()), GidMappings: same(os.Getegid()),
		},
	}
	if inner.Start() != nil {
		return false
	}
	// This process keeps the pod's network. Its ids could not have been mapped after this.
	if unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0) != nil {
		_ = inner.Process.Kill()
	}
	outlastSignals()
	_ = inner.Wait()
	return inner.ProcessState.ExitCode() != statusNoLoopback
}

func holdPod() error {
	if err := unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0); err != nil {
		return err
	}
	outlastSignals()
	// Orphans come here, and the kernel can reap them.
	signal.Ignore(unix.SIGCHLD)
	line, err := net.Dial("unix", anchorSocket)
	if err == nil {
		_, _ = io.Copy(io.Discard, line)
	}
	return err
}

func dropAnchor() error {
	listener, err := net.ListenUnix("unix", &net.UnixAddr{Name: anchorSocket})
	if err != nil {
		return err
	}
	defer listener.Close()
	// The shell may not have set its trap yet.
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); {
		if err := unix.Kill(1, unix.SIGUSR1); err != nil {
			return fmt.Errorf("signalling the pod's first process: %w", err)
		}
		_ = listener.SetDeadline(time.Now().Add(time.Second))
		if anchorLine, err = listener.Accept(); !os.IsTimeout(err) {
			return err
		}
	}
	return errors.New("the pod's first process does not answer")
}

// prepareSeal closes a pod's network where there is neither a deputy nor a
// namespace. A filter cannot read an address, so it refuses every Internet socket.
func (g *guest) prepareSeal() (err error) {
	switch {
	case g.setup.Seal == wire.Unsealed || isUnshared():
		return nil
	case g.setup.Seal == wire.SealWithGateway:
		return errors.New("this pod cannot filter connections, so its network can only be closed altogether; " +
			"allow no host, port or secret, or leave out --no-watch, or use gVisor or a node with Landlock")
	}
	noNetwork := seccomp.On(unix.SYS_SOCKET, seccomp.Fail(unix.EACCES),
		seccomp.Equal(0, unix.AF_UNIX).Not(), seccomp.Equal(0, unix.AF_NETLINK).Not())
	g.filter, err = seccomp.Compile(slices.Concat([]seccomp.Rule{noNetwork}, refusals(g.setup)))
	return err
}

// sealThread puts the seal, if there is one, on the thread that starts a command.
func (g *guest) sealThread() error {
	if g.filter == nil {
		return nil
	}
	if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
		return err
	}
	return g.filter.Enforce()
}
