//go:build unix

package cordon

import (
	"bytes"
	"context"
	"errors"
	"io"
	"os"
	"syscall"

	"github.com/cordon-sandbox/cordon/internal/proto/backend"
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

	// Approve, if set, answers each question while the blocked call waits. It may
	// be called concurrently. A panic, or the end of its context, is a no.
	Approve func(context.Context, Question) Answer
	// Approver says in the audit log who is behind Approve. The default is "callback".
	Approver string
	// Foreground makes the command stand in for this process while it runs:
	// this process's signals go to it, and Ctrl-Z stops both.
	Foreground bool
	// Warn, if set, is told of each thing that the user should know at once,
	// such as a protection that this host cannot enforce.
	Warn func(message string)
	// Hint, if set, is told of what may merely help, such as how to reach a
	// server that has started inside.
	Hint func(message string)
	// Progress, if set, is told how far the copy for Options.Stage has come.
	Progress func(done, total int)
	// EngineOutput, if set, is shown the progress of an image's pull or build.
	EngineOutput io.Writer
	// Debug, if set, takes the diagnostics of the sandbox's own processes.
	Debug *os.File

	ctx context.Context
	// in is set for a Cmd from a Sandbox.
	in *Sandbox
	// line is set for a Cmd from Shell.
	line *string
	// tier, if set, is the only one to try.
	tier      backend.Backend
	throwAway bool

	run    *run
	report Report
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
func (c *Cmd) Start() (err error) {
	if c.run != nil || len(c.Args) == 0 {
		return errors.New("a Cmd needs Args, and can be started once")
	}
	if c.ctx == nil {
		c.ctx = context.Background()
	}
	if err = c.ctx.Err(); err == nil {
		c.run, err = c.newRun()
	}
	if err != nil {
		c.report = Report{ExitCode: ExitCode(err), Denials: []Denial{}, Grants: []Grant{}}
		return err
	}
	if err = c.run.start(); err != nil {
		c.report = c.run.end(err)
	}
	return err
}

var errNotRunning = errors.New("the command is not running")

// Wait waits for the command, and then until nothing of the sandbox is left.
// A command that does not succeed gives an [*ExitError].
func (c *Cmd) Wait() error {
	if c.run == nil || c.run.current() == nil {
		return errNotRunning
	}
	err := c.run.wait()
	c.report = c.run.end(err)
	return err
}

// Signal sends a signal to the command.
func (c *Cmd) Signal(signal syscall.Signal) error {
	if c.run != nil {
		if running := c.run.current(); running != nil {
			return running.signal(signal)
		}
	}
	return errNotRunning
}

// Report returns the outcome, once Run or Wait has returned.
func (c *Cmd) Report() Report { return c.report }

func (c *Cmd) warn(message string) {
	if c.Warn != nil {
		c.Warn(message)
	}
}

func (c *Cmd) environ() []string {
	if c.Env == nil {
		return os.Environ()
	}
	return c.Env
}

func (c *Cmd) hint(message string) {
	if c.Hint != nil {
		c.Hint(message)
	}
}
