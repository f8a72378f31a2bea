//go:build unix

package guest

import (
	"io"
	"time"

	"golang.org/x/sys/unix"

	"github.com/cordon-sandbox/cordon/internal/proto/wire"
	"github.com/cordon-sandbox/cordon/internal/sys/linux"
)

// openTerminal makes a pseudo-terminal like the user's, starts relaying it,
// and returns the command's end.
func (g *guest) openTerminal(exec *wire.Exec, s *stdio) (int, error) {
	channel := g.streams.take(wire.Stream{Exec: exec.ID, Number: wire.TerminalStream})
	master, err := g.openDevice("/dev/ptmx", 0)
	if err != nil {
		return -1, err
	}
	peer, err := g.openPeer(master)
	if err != nil {
		linux.Close(master)
		return -1, err
	}
	modes, err := unix.IoctlGetTermios(peer, wire.GetModes)
	if err == nil && exec.Modes != nil {
		exec.Modes.Apply(modes)
		err = unix.IoctlSetTermios(peer, wire.SetModes, modes)
	}
	if err != nil {
		linux.Close(master, peer)
		return -1, err
	}
	s.terminal, s.modes = pollable(master), *modes
	s.resize(exec.Size)
	s.forward(s.terminal, channel)
	var keys io.Writer = s.terminal
	if g.setup.SimpleTerminal {
		s.signals, keys = make(chan unix.Signal, 8), signallingKeys{s}
	}
	go func() { _, _ = io.Copy(keys, channel) }()
	return peer, nil
}

func (s *stdio) onTerminal(use func(fd int)) {
	if s.terminal == nil {
		return
	}
	if raw, err := s.terminal.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { use(int(fd)) })
	}
}

func (s *stdio) resize(size wire.WindowSize) {
	s.onTerminal(func(fd int) {
		window := &unix.Winsize{Row: size.Rows, Col: size.Columns, Xpixel: size.Width, Ypixel: size.Height}
		_ = unix.IoctlSetWinsize(fd, unix.TIOCSWINSZ, window)
	})
	s.signalForeground(unix.SIGWINCH)
}

// watchModes calls changed once the command turns off echo or line editing.
// The kernel has no event for that.
func (s *stdio) watchModes(done <-chan struct{}, changed func()) {
	tick := time.NewTicker(20 * time.Millisecond)
	defer tick.Stop()
	for differs := false; !differs; {
		select {
		case <-done:
			return
		case <-tick.C:
			s.onTerminal(func(fd int) {
				now, err := unix.IoctlGetTermios(fd, wire.GetModes)
				differs = err == nil && now.Lflag != s.modes.Lflag
			})
		}
	}
	changed()
}
