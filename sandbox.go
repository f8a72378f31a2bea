//go:build unix

package cordon

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"strconv"
	"syscall"
	"time"

	"github.com/cordon-sandbox/cordon/internal/base/hint"
	"github.com/cordon-sandbox/cordon/internal/base/state"
	"github.com/cordon-sandbox/cordon/internal/core/kept"
	"github.com/cordon-sandbox/cordon/internal/plan/compose"
	"github.com/cordon-sandbox/cordon/internal/proto/wire"
)

// Sandbox is a named sandbox, made by running a Cmd with Options.Name and
// Options.Keep or Options.Stage.
type Sandbox struct {
	// Warn, if set, is told what a restart or a recovery has to say.
	Warn func(message string)
	// Progress, if set, is told how far work on many files has come.
	Progress func(done, total int)

	host   state.Host
	home   kept.Home
	record *kept.Record
	// opened is the record as OpenSandbox saw it, for commands that run concurrently.
	opened *kept.Record
}

// SandboxInfo describes a named sandbox.
type SandboxInfo struct {
	Name string `json:"name"`
	// State is "running" or "stopped", or "damaged" if its record cannot be read.
	State     string    `json:"state"`
	Workspace string    `json:"workspace"`
	Profile   string    `json:"profile"`
	Staged    bool      `json:"staged"`
	Created   time.Time `json:"created"`
}

func locate(name string) (*Sandbox, error) {
	host, err := state.Current()
	if os.Getenv(compose.SandboxVariable) != "" {
		err = errNested
	}
	if err != nil {
		return nil, err
	}
	home, err := kept.HomeOf(host, name)
	return &Sandbox{host: host, home: home}, err
}

// OpenSandbox returns the sandbox called name, running or not.
func OpenSandbox(name string) (*Sandbox, error) {
	s, err := locate(name)
	if err == nil {
		// Whatever needs the rest reads it under the sandbox's lock.
		s.record, err = s.home.Peek()
		s.opened = s.record
	}
	if err != nil {
		return nil, err
	}
	return s, nil
}

// Sandboxes lists the named sandboxes.
func Sandboxes() ([]SandboxInfo, error) {
	host, err := state.Current()
	if err != nil {
		return nil, err
	}
	homes, err := kept.Homes(host)
	infos := []SandboxInfo{}
	for _, home := range homes {
		info := SandboxInfo{Name: home.Name, State: "damaged"}
		if record, err := home.Load(); err == nil {
			settings := &record.Settings
			info = SandboxInfo{home.Name, "stopped", settings.Workspace, string(settings.EffectiveProfile()), settings.Stage, record.Created}
		}
		if home.Running() {
			info.State = "running"
		}
		infos = append(infos, info)
	}
	return infos, err
}

// Command returns a Cmd that runs in the sandbox, and starts that again if it
// is not running. Of its Options only Env, Timeout, Require and those on asking count.
func (s *Sandbox) Command(ctx context.Context, name string, args ...string) *Cmd {
	cmd := CommandContext(ctx, name, args...)
	cmd.in = s
	return cmd
}

func (s *Sandbox) warn(message string) {
	if s.Warn != nil && message != "" {
		s.Warn(message)
	}
}

// managed runs work as the sandbox's only manager, once anything that an
// earlier one left half done has been finished or undone.
func (s *Sandbox) managed(work func() error) error {
	lock, err := s.home.Manage()
	if err != nil {
		return err
	}
	defer lock.Close()
	if s.record, err = s.home.Load(); err != nil {
		return err
	}
	s.awaitKeeper()
	if err := s.recover(); err != nil {
		return err
	}
	return work()
}

// awaitKeeper waits for a keeper that a killed manager left starting or ending.
func (s *Sandbox) awaitKeeper() {
	for giveUp := time.Now().Add(stopWithin); s.record.Settings.Keep && time.Now().Before(giveUp) && s.home.Running(); {
		if line, err := s.home.Call(kept.Hello{Purpose: kept.Reload}); err == nil {
			_ = line.Close()
			return
		}
		time.Sleep(10 * time.Millisecond)
	}
}

func (s *Sandbox) recover() error {
	for _, recoverOne := range []func() (string, error){s.checkpoints().Recover, s.stage().Recover} {
		message, err := recoverOne()
		if s.warn(message); err != nil {
			return err
		}
	}
	return nil
}

// call opens a line to the keeper, and starts one if there is none.
func (s *Sandbox) call(hello kept.Hello) (net.Conn, error) {
	line, err := s.home.Call(hello)
	if err == nil {
		return line, nil
	}
	err = s.managed(func() (err error) {
		if line, err = s.home.Call(hello); err == nil {
			return nil
		}
		if err = s.start(); err == nil {
			line, err = s.home.Call(hello)
		}
		return err
	})
	return line, err
}

// stopWithin bounds the wait for a supervisor that is ending, and may have a container to remove.
const stopWithin = 30 * time.Second

// patience is how long to wait for a supervisor that takes no calls. A kept
// sandbox's is ending, while any other may be a run that goes on.
func (s *Sandbox) patience() time.Duration {
	if s.record != nil && s.record.Settings.Keep {
		return stopWithin
	}
	return time.Second
}

func (s *Sandbox) errBusy() error {
	return hint.Wrap(fmt.Errorf("the sandbox %q is in use by a run that does not keep it", s.home.Name), "wait for that run, or end it")
}

// start starts the sandbox's keeper, and waits until it is ready. It takes a file of saved memory, or none.
func (s *Sandbox) start(memory ...string) error {
	if !s.home.AwaitStop(s.patience()) {
		return s.errBusy()
	}
	if err := s.ensureStage(); err != nil {
		return err
	}
	self, err := os.Executable()
	if err != nil {
		return err
	}
	report, reporter, err := os.Pipe()
	if err != nil {
		return err
	}
	defer report.Close()
	closeInheritedOnExec()
	keeper := &exec.Cmd{
		Path: self, Args: append([]string{keeperName, s.home.Name}, memory...), Dir: "/",
		ExtraFiles: []*os.File{reporter}, SysProcAttr: &syscall.SysProcAttr{Setsid: true},
	}
	if err := errors.Join(keeper.Start(), reporter.Close()); err != nil {
		return fmt.Errorf("starting the sandbox's supervisor: %w", err)
	}
	go func() { _ = keeper.Wait() }()
	done, err := wire.Receive[kept.Done](report, wire.MaxToGuest)
	if err != nil {
		return fmt.Errorf("the sandbox's supervisor ended as it started: %w", err)
	}
	for _, warning := range done.Warnings {
		s.warn(warning)
	}
	return done.Err()
}

// closeInheritedOnExec keeps a keeper from holding open, for as long as it
// lives, a pipe or lock that this process was handed.
func closeInheritedOnExec() {
	entries, _ := os.ReadDir("/dev/fd")
	for _, entry := range entries {
		if fd, err := strconv.Atoi(entry.Name()); err == nil && fd > 2 {
			syscall.CloseOnExec(fd)
		}
	}
}

// Stop ends the sandbox's processes. Its files, grants and checkpoints stay.
func (s *Sandbox) Stop() error { return s.managed(s.stop) }

func (s *Sandbox) stop() error {
	wait := s.patience()
	if line, err := s.home.Request(kept.Stop); err == nil {
		wait, _ = stopWithin, line.Close()
	} else if _, heard := errors.AsType[kept.Failure](err); heard {
		wait = stopWithin
		s.warn(err.Error())
	}
	if !s.home.AwaitStop(wait) {
		return s.errBusy()
	}
	return nil
}

// RemoveSandbox stops the sandbox called name and deletes its private files and
// checkpoints. Without force it refuses to lose staged changes.
func RemoveSandbox(name string, force bool) error {
	s, err := locate(name)
	if err != nil {
		return err
	}
	if _, err := s.home.Load(); err != nil && force && s.home.Exists() {
		if err := s.stop(); err != nil {
			return err
		}
		return s.home.Remove()
	}
	return s.managed(func() error {
		if s.isStaged() && !force {
			if changes, err := s.changes(nil); err != nil || len(changes) > 0 {
				return hint.Wrap(errors.Join(fmt.Errorf("the sandbox %q has staged changes", name), err),
					"apply or discard them first, or remove it with --force")
			}
		}
		if err := s.stop(); err != nil {
			return err
		}
		return s.home.Remove()
	})
}
