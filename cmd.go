//go:build unix

package cordon

import (
	"bytes"
	"context"
	"errors"
	"io"
	"os"
	"syscall"

	"github.com/cordon-sandbox/cordon/internal/backend"
	"github.com/cordon-sandbox/cordon/internal/compose"
	"github.com/cordon-sandbox/cordon/internal/policy"
	"github.com/cordon-sandbox/cordon/internal/supervisor"
	"github.com/cordon-sandbox/cordon/internal/wire"
)

// Cmd is a command to run in a sandbox of its own. It cannot be used twice.
type Cmd struct {
	// Args holds the program and its arguments, which no shell sees. The
	// program is looked up on PATH inside the sandbox.
	Args []string
	// Dir is where the command starts, if that is inside the workspace. The
	// default is the current folder.
	Dir string
	// Env is the environment to start from, before secret-looking variables are
	// dropped. Nil means this process's own.
	Env []string

	// The standard streams. Nil means /dev/null. Where one is a terminal, the
	// command gets a pseudo-terminal of its own, connected to it.
	Stdin          io.Reader
	Stdout, Stderr io.Writer

	Options Options

	// Foreground makes the command stand in for this process while it runs:
	// this process's signals go to it, and Ctrl-Z stops both.
	Foreground bool
	// Warn, if set, is told before the command starts of each thing that the
	// user should know, such as a protection that this host cannot enforce.
	Warn func(message string)
	// Debug, if set, takes the diagnostics of the sandbox's own processes.
	Debug *os.File

	ctx context.Context
	// tier, if set, is the only one to try.
	tier    backend.Backend
	sandbox *supervisor.Sandbox
	process *supervisor.Process
	unwatch func() bool
	report  Report
}

// Report is the outcome of a command.
type Report struct {
	ExitCode int `json:"exit_code"`
	// Limit is the flag of a limit that the command hit, such as "--memory".
	Limit string `json:"limit,omitempty"`
}

// Command returns a Cmd that runs the program name with args.
func Command(name string, args ...string) *Cmd {
	return CommandContext(context.Background(), name, args...)
}

// CommandContext is Command with a context, whose end kills the whole sandbox.
func CommandContext(ctx context.Context, name string, args ...string) *Cmd {
	return &Cmd{Args: append([]string{name}, args...), ctx: ctx}
}

// Run starts the command and waits for it.
func (c *Cmd) Run() error {
	if err := c.Start(); err != nil {
		return err
	}
	return c.Wait()
}

// Output runs the command and returns its standard output.
func (c *Cmd) Output() ([]byte, error) {
	var output bytes.Buffer
	c.Stdout = &output
	err := c.Run()
	return output.Bytes(), err
}

// CombinedOutput runs the command and returns its standard output and error.
func (c *Cmd) CombinedOutput() ([]byte, error) {
	var output bytes.Buffer
	c.Stdout, c.Stderr = &output, &output
	err := c.Run()
	return output.Bytes(), err
}

// Start builds the sandbox and starts the command. If it fails, nothing has
// run. Otherwise Wait must be called.
func (c *Cmd) Start() error {
	err := c.start()
	c.report.ExitCode = ExitCode(err)
	return err
}

func (c *Cmd) start() error {
	if c.sandbox != nil || len(c.Args) == 0 {
		return errors.New("a Cmd needs Args, and can be started once")
	}
	if c.ctx == nil {
		c.ctx = context.Background()
	}
	if err := c.ctx.Err(); err != nil {
		return err
	}
	r, err := newRequest(c.Options, c.Dir)
	if err != nil {
		return err
	}
	if c.tier != nil {
		r.tiers = []backend.Backend{c.tier}
	}
	return r.firstAvailable(func(tier backend.Backend) error { return c.startOn(r, tier) })
}

func (c *Cmd) startOn(r *request, tier backend.Backend) error {
	sandbox, plan, err := r.open(tier, c.Debug, (*compose.Plan).Prepare)
	if err != nil {
		return err
	}
	c.sandbox = sandbox
	for _, warning := range plan.Warnings {
		if c.Warn != nil && sandbox.Ready() == nil {
			c.Warn(warning)
		}
	}
	inherited := c.Env
	if inherited == nil {
		inherited = os.Environ()
	}
	env, _ := plan.Environment(inherited, r.dir)
	c.unwatch = context.AfterFunc(c.ctx, func() { _ = sandbox.Close() })
	c.process, err = c.sandbox.Start(supervisor.Command{
		Args: c.Args, Env: env, Dir: r.dir, Stdin: c.Stdin, Stdout: c.Stdout, Stderr: c.Stderr,
		Timeout: r.settings.Timeout, Foreground: c.Foreground, Last: true,
		Blocked: func(wire.Blocked) []policy.Rule { return nil },
	})
	if err != nil {
		return c.finish(err)
	}
	return nil
}

// Wait waits for the command, and then until nothing of the sandbox is left.
// A command that does not succeed gives an [*ExitError].
func (c *Cmd) Wait() error {
	if c.process == nil {
		return errors.New("the command has not been started")
	}
	result, err := c.process.Wait()
	if err == nil && result.Status != 0 {
		err = &ExitError{Code: result.Status, Limit: result.Limit}
	}
	err = c.finish(err)
	c.report.ExitCode, c.report.Limit = ExitCode(err), result.Limit
	return err
}

// finish takes the sandbox down, and returns the error that best explains the outcome.
func (c *Cmd) finish(err error) error {
	cancelled := !c.unwatch()
	closeErr := c.sandbox.Close()
	switch cannotRun, found := errors.AsType[*supervisor.ExecError](err); {
	case found:
		return &ExecError{Code: cannotRun.Status, Message: cannotRun.Message}
	case err == nil:
		return closeErr
	case cancelled && c.ctx.Err() != nil:
		return c.ctx.Err()
	}
	return err
}

// Signal sends a signal to the command.
func (c *Cmd) Signal(signal syscall.Signal) error {
	if c.process == nil {
		return errors.New("the command has not been started")
	}
	return c.process.Signal(signal)
}

// Report returns the outcome, once Run or Wait has returned.
func (c *Cmd) Report() Report { return c.report }
