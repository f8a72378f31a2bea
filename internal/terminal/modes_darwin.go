package terminal

import (
	"golang.org/x/sys/unix"

	"github.com/cordon-sandbox/cordon/internal/wire"
)

const (
	getModes = unix.TIOCGETA
	setModes = unix.TIOCSETA
)

// portable leaves the guest its defaults, as the flags differ from Linux's.
func portable(*unix.Termios) *wire.TerminalModes { return nil }

// Suspend stops this process, or with wholeJob its group, until it is continued.
func Suspend(wholeJob bool) {
	target := unix.Getpid()
	if wholeJob {
		target = 0
	}
	_ = unix.Kill(target, unix.SIGSTOP)
}
