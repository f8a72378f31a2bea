package wire

import (
	"slices"

	"golang.org/x/sys/unix"
)

// The requests that read and set this system's terminal modes.
const (
	GetModes = unix.TIOCGETA
	SetModes = unix.TIOCSETA
)

// Each table has macOS's value at Linux's number, bit or place.
var (
	signals = [...]unix.Signal{
		1: unix.SIGHUP, unix.SIGINT, unix.SIGQUIT, unix.SIGILL, unix.SIGTRAP, unix.SIGABRT, unix.SIGBUS, unix.SIGFPE,
		9: unix.SIGKILL, unix.SIGUSR1, unix.SIGSEGV, unix.SIGUSR2, unix.SIGPIPE, unix.SIGALRM, unix.SIGTERM,
		17: unix.SIGCHLD, unix.SIGCONT, unix.SIGSTOP, unix.SIGTSTP, unix.SIGTTIN, unix.SIGTTOU,
		23: unix.SIGURG, unix.SIGXCPU,
		25: unix.SIGXFSZ, unix.SIGVTALRM, unix.SIGPROF, unix.SIGWINCH, unix.SIGIO,
		31: unix.SIGSYS,
	}
	inputFlags = flags{
		unix.IGNBRK, unix.BRKINT, unix.IGNPAR, unix.PARMRK, unix.INPCK, unix.ISTRIP, unix.INLCR, unix.IGNCR, unix.ICRNL,
		10: unix.IXON, unix.IXANY, unix.IXOFF, unix.IMAXBEL, unix.IUTF8,
	}
	outputFlags = flags{unix.OPOST, 2: unix.ONLCR, unix.OCRNL, unix.ONOCR, unix.ONLRET}
	localFlags  = flags{
		unix.ISIG, unix.ICANON,
		3: unix.ECHO, unix.ECHOE, unix.ECHOK, unix.ECHONL, unix.NOFLSH, unix.TOSTOP,
		9: unix.ECHOCTL, unix.ECHOPRT, unix.ECHOKE,
		15: unix.IEXTEN,
	}
	characters = [...]int{
		unix.VINTR, unix.VQUIT, unix.VERASE, unix.VKILL, unix.VEOF, unix.VTIME, unix.VMIN, noPlace, unix.VSTART,
		unix.VSTOP, unix.VSUSP, unix.VEOL, unix.VREPRINT, unix.VDISCARD, unix.VWERASE, unix.VLNEXT, unix.VEOL2,
	}
)

const (
	noPlace = -1
	// disabled is a control character that is off, which is 0 on Linux.
	disabled = 0xff
)

// SignalNumber returns the number that a Control has for a signal, or 0 if Linux lacks it.
func SignalNumber(signal unix.Signal) int { return max(slices.Index(signals[:], signal), 0) }

// LocalSignal undoes SignalNumber.
func LocalSignal(number int) unix.Signal {
	if number < 0 || number >= len(signals) {
		return 0
	}
	return signals[number]
}

type flags []uint64

func (f flags) portable(local uint64) (bits uint32) {
	for bit, flag := range f {
		if local&flag != 0 {
			bits |= 1 << bit
		}
	}
	return bits
}

func (f flags) apply(bits uint32, local *uint64) {
	for bit, flag := range f {
		if *local &^= flag; bits&(1<<bit) != 0 {
			*local |= flag
		}
	}
}

func isCount(place int) bool { return place == unix.VMIN || place == unix.VTIME }

// ModesOf returns a terminal's modes as an Exec has them.
func ModesOf(local *unix.Termios) *TerminalModes {
	m := &TerminalModes{
		Input: inputFlags.portable(local.Iflag), Output: outputFlags.portable(local.Oflag),
		Local:      localFlags.portable(local.Lflag),
		Characters: make([]byte, len(characters)),
	}
	for i, place := range characters {
		if place != noPlace && (local.Cc[place] != disabled || isCount(place)) {
			m.Characters[i] = local.Cc[place]
		}
	}
	return m
}

// Apply undoes ModesOf, and leaves what Linux lacks as it is.
func (m *TerminalModes) Apply(local *unix.Termios) {
	inputFlags.apply(m.Input, &local.Iflag)
	outputFlags.apply(m.Output, &local.Oflag)
	localFlags.apply(m.Local, &local.Lflag)
	for i, place := range characters[:min(len(characters), len(m.Characters))] {
		switch {
		case place == noPlace:
		case m.Characters[i] == 0 && !isCount(place):
			local.Cc[place] = disabled
		default:
			local.Cc[place] = m.Characters[i]
		}
	}
}
