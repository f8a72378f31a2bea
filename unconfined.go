//go:build unix

package cordon

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"os/signal"
	"syscall"
	"time"

	"github.com/cordon-sandbox/cordon/internal/ask/audit"
	"github.com/cordon-sandbox/cordon/internal/proto/wire"
)

// startUnconfined runs the command with no sandbox, on the given authority.
func (r *run) startUnconfined(by string) (*attempt, error) {
	c := r.cmd
	if err := r.record(r.runRecord(), audit.Record{Kind: audit.KindPolicy, Policy: &audit.Policy{Backend: "none"}, By: by}); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(c.ctx)
	if r.settings.Timeout > 0 {
		time.AfterFunc(r.settings.Timeout, cancel)
	}
	// env searches the PATH that it is given, and exits 126 or 127 as Cordon does.
	host := exec.CommandContext(ctx, "/usr/bin/env", append([]string{"--"}, c.Args...)...)
	host.Dir, host.Stdin, host.Stdout, host.Stderr, host.WaitDelay = r.dir, c.Stdin, c.Stdout, c.Stderr, time.Second
	host.Env, host.Cancel = r.hostEnv(), func() error { return host.Process.Signal(syscall.SIGTERM) }
	signals := make(chan os.Signal, 4)
	if c.Foreground {
		signal.Notify(signals, syscall.SIGINT, syscall.SIGQUIT, syscall.SIGTERM, syscall.SIGHUP)
	}
	stop := func() {
		signal.Stop(signals)
		close(signals)
		cancel()
	}
	if err := host.Start(); err != nil {
		stop()
		return nil, err
	}
	go func() {
		for caught := range signals {
			// It shares the terminal, which has sent it the others already.
			if caught == syscall.SIGTERM || caught == syscall.SIGHUP {
				_ = host.Process.Signal(caught)
			}
		}
	}()
	return &attempt{signal: func(s syscall.Signal) error { return host.Process.Signal(s) }, wait: func() error {
		defer stop()
		err := host.Wait()
		exit, failed := errors.AsType[*exec.ExitError](err)
		switch {
		case !failed:
			return err
		case c.ctx.Err() != nil:
			return c.ctx.Err()
		case ctx.Err() != nil:
			r.limit = wire.LimitTimeout
			return &ExitError{Code: ExitTimeout, Limit: r.limit}
		}
		if status, known := exit.Sys().(syscall.WaitStatus); known && status.Signaled() {
			return &ExitError{Code: 128 + int(status.Signal())}
		}
		return &ExitError{Code: exit.ExitCode()}
	}}, nil
}
