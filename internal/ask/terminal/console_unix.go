//go:build unix

package terminal

import (
	"bytes"
	"io"
	"os"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/cordon-sandbox/cordon/internal/proto/wire"
)

// Console is the user's terminal, for as long as a command runs.
//
// A command that has the terminal to itself gets every key at once. One in a
// pipeline or in the background shares it with other programs, so the console
// leaves it alone until the command changes its modes, or a line is typed that
// nobody else reads.
type Console struct {
	// Redraw, if set, has the command draw its screen again.
	Redraw func()

	fd     int
	output *os.File
	// shared says that other programs write to the terminal too.
	shared bool
	// wake interrupts the wait for keys.
	wake [2]int

	mu     sync.Mutex
	wanted bool
	// saved holds the user's modes while the terminal is raw.
	saved  *unix.Termios
	closed bool
	screen screen
}

// Open returns a console that reads keys from input and shows on output.
func Open(input, output *os.File, shared bool) (*Console, error) {
	c := &Console{fd: int(input.Fd()), output: output, shared: shared, wanted: !shared}
	if err := unix.Pipe(c.wake[:]); err != nil {
		return nil, err
	}
	unix.CloseOnExec(c.wake[0])
	unix.CloseOnExec(c.wake[1])
	active.Store(c)
	return c, nil
}

// Size returns the window's size.
func (c *Console) Size() wire.WindowSize {
	size, err := unix.IoctlGetWinsize(c.fd, unix.TIOCGWINSZ)
	if err != nil {
		return wire.WindowSize{}
	}
	return wire.WindowSize{Rows: size.Row, Columns: size.Col, Width: size.Xpixel, Height: size.Ypixel}
}

// Modes returns the modes for the command's terminal, or nil for the defaults.
// In the background, the present ones are those of the shell's line editor.
func (c *Console) Modes() *wire.TerminalModes {
	modes, err := unix.IoctlGetTermios(c.fd, wire.GetModes)
	if err != nil || !c.inForeground() {
		return nil
	}
	return wire.ModesOf(modes)
}

// inForeground is also true of a terminal that is not this process's own.
func (c *Console) inForeground() bool {
	group, err := unix.IoctlGetInt(c.fd, unix.TIOCGPGRP)
	own, _ := unix.Getpgid(0)
	return err != nil || int(int32(group)) == own
}

// Want passes all keys to the command from now on, whenever Cordon is in the foreground.
func (c *Console) Want() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.wanted = true
	c.take()
}

// Resume makes the terminal raw, if the command wants that and it is free.
func (c *Console) Resume() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.take()
}

func (c *Console) take() {
	if !c.wanted || c.closed || c.saved != nil || !c.inForeground() {
		return
	}
	modes, err := unix.IoctlGetTermios(c.fd, wire.GetModes)
	if err != nil {
		return
	}
	if unix.IoctlSetTermios(c.fd, wire.SetModes, rawModes(*modes, c.shared)) == nil {
		c.saved = modes
	}
}

func rawModes(modes unix.Termios, keepOutput bool) *unix.Termios {
	modes.Iflag &^= unix.IGNBRK | unix.BRKINT | unix.PARMRK | unix.ISTRIP |
		unix.INLCR | unix.IGNCR | unix.ICRNL | unix.IXON
	modes.Lflag &^= unix.ECHO | unix.ECHONL | unix.ICANON | unix.ISIG | unix.IEXTEN
	modes.Cc[unix.VMIN], modes.Cc[unix.VTIME] = 1, 0
	if !keepOutput {
		modes.Oflag &^= unix.OPOST
	}
	return &modes
}

// Release puts the user's modes back, and reports whether the terminal was raw.
func (c *Console) Release() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.release()
}

func (c *Console) release() bool {
	wasRaw := c.saved != nil
	if wasRaw && c.inForeground() {
		_ = unix.IoctlSetTermios(c.fd, wire.SetModes, c.saved)
	}
	c.saved = nil
	return wasRaw
}

// Write shows the command's output.
func (c *Console) Write(output []byte) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.screen.follow(output)
	shown := output
	if c.shared || c.saved == nil {
		// The user's terminal will add the carriage returns once more.
		shown = bytes.ReplaceAll(output, []byte("\r\n"), []byte("\n"))
	}
	_, err := c.output.Write(shown)
	return len(output), err
}

// unclaimed is how many milliseconds other programs have to read a typed line.
const unclaimed = 100

// ForwardKeys copies keys to command until the console is closed.
func (c *Console) ForwardKeys(command io.Writer) {
	defer unix.Close(c.wake[0]) //nolint:errcheck // Only read.
	keys := make([]byte, 4096)
	for c.await(c.fd, -1) {
		size, raw := c.readKeys(keys)
		switch {
		case size < 0:
			return
		case raw:
			if _, err := command.Write(keys[:size]); err != nil {
				return
			}
		case !c.await(-1, unclaimed):
			return
		case c.hasKeys() && c.inForeground():
			c.Want()
		}
	}
}

// readKeys returns -1 when the terminal is gone.
func (c *Console) readKeys(keys []byte) (size int, raw bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.saved == nil || !c.hasKeys() {
		return 0, c.saved != nil
	}
	size, err := unix.Read(c.fd, keys)
	switch {
	case err == unix.EINTR || err == unix.EAGAIN:
		return 0, true
	case size <= 0:
		return -1, true
	}
	return size, true
}

func (c *Console) hasKeys() bool {
	ready, _ := unix.Poll([]unix.PollFd{{Fd: int32(c.fd), Events: unix.POLLIN}}, 0)
	return ready > 0
}

// await waits for fd or the timeout, and reports whether the console is still open.
func (c *Console) await(fd, milliseconds int) bool {
	events := []unix.PollFd{{Fd: int32(c.wake[0]), Events: unix.POLLIN}, {Fd: int32(fd), Events: unix.POLLIN}}
	for {
		if _, err := unix.Poll(events, milliseconds); err != unix.EINTR {
			return err == nil && events[0].Revents == 0 && events[1].Revents&^unix.POLLIN == 0
		}
	}
}

// Close puts the user's modes back for good.
func (c *Console) Close() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.release()
	if !c.closed {
		c.closed = true
		active.CompareAndSwap(c, nil)
		_ = unix.Close(c.wake[1])
	}
}
