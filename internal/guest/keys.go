//go:build unix

package guest

import (
	"slices"

	"golang.org/x/sys/unix"

	"github.com/cordon-sandbox/cordon/internal/proto/wire"
)

// signallingKeys writes to a terminal whose kernel may make no signal of Ctrl-C
// and its kin. It takes those keys out, so that none is signalled twice.
type signallingKeys struct{ *stdio }

func (k signallingKeys) Write(typed []byte) (int, error) {
	var modes *unix.Termios
	k.onTerminal(func(fd int) { modes, _ = unix.IoctlGetTermios(fd, wire.GetModes) })
	rest := slices.DeleteFunc(slices.Clone(typed), func(key byte) bool {
		switch {
		case modes == nil || modes.Lflag&unix.ISIG == 0 || key == 0:
			return false
		case key == modes.Cc[unix.VINTR]:
			k.signalForeground(unix.SIGINT)
		case key == modes.Cc[unix.VQUIT]:
			k.signalForeground(unix.SIGQUIT)
		case key == modes.Cc[unix.VSUSP]:
			k.signalForeground(unix.SIGTSTP)
		default:
			return false
		}
		return true
	})
	if len(rest) == 0 {
		// gVisor fails an empty write.
		return len(typed), nil
	}
	_, err := k.terminal.Write(rest)
	return len(typed), err
}

// signalForeground does nothing where the kernel does it.
func (s *stdio) signalForeground(signal unix.Signal) {
	select {
	case s.signals <- signal:
	default:
	}
}

// passSignals has the terminal's leader, who alone can ask which job is in front, deliver them.
func (j *job) passSignals(s *stdio, done <-chan struct{}) {
	for {
		select {
		case <-done:
			return
		case signal := <-s.signals:
			_ = wire.Send(j.leader, wire.Control{Signal: wire.SignalNumber(signal), ToGroup: true, ToForeground: true})
		}
	}
}
