//go:build unix

package testbed

import (
	"io"
	"os"
	"time"

	"github.com/creack/pty"
)

// A Terminal is a process on a real pseudo-terminal of 24 rows and 80 columns.
// Send types, and everything on the screen counts as stdout.
type Terminal struct {
	*Process
	master *os.File
}

// StartTerminal starts a command line as the leader of a new terminal's session.
func (f *Fixture) StartTerminal(argv ...string) *Terminal {
	f.t.Helper()
	master, slave, err := pty.Open()
	Check(f.t, err)
	defer slave.Close()
	f.t.Cleanup(func() { master.Close() })
	f.Own(slave.Name())

	p, ctx := f.process(argv)
	p.stdin = master
	p.cmd.Stdin, p.cmd.Stdout, p.cmd.Stderr = slave, slave, slave
	p.cmd.SysProcAttr.Setctty = true
	terminal := &Terminal{p, master}
	terminal.Resize(24, 80)

	drained := make(chan struct{})
	go func() {
		defer close(drained)
		_, _ = io.Copy(&p.stdout, master) // EIO is how a terminal says that it has closed
	}()
	p.start(ctx, func() {
		select {
		case <-drained:
		case <-time.After(p.cmd.WaitDelay):
			p.hung = true
		}
	})
	return terminal
}

// Resize changes the size of the window.
func (t *Terminal) Resize(rows, columns uint16) {
	t.t.Helper()
	Check(t.t, pty.Setsize(t.master, &pty.Winsize{Rows: rows, Cols: columns}))
}

// Wait waits for the end of the process, with the terminal still open.
func (t *Terminal) Wait() Result {
	t.t.Helper()
	return t.wait()
}
