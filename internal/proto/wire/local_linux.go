package wire

import "golang.org/x/sys/unix"

// The requests that read and set this system's terminal modes.
const (
	GetModes = unix.TCGETS
	SetModes = unix.TCSETS
)

// SignalNumber returns the number that a Control has for a signal.
func SignalNumber(signal unix.Signal) int { return int(signal) }

// LocalSignal undoes SignalNumber.
func LocalSignal(number int) unix.Signal { return unix.Signal(number) }

// ModesOf returns a terminal's modes as an Exec has them.
func ModesOf(local *unix.Termios) *TerminalModes {
	return &TerminalModes{Input: local.Iflag, Output: local.Oflag, Local: local.Lflag, Characters: local.Cc[:]}
}

// Apply undoes ModesOf.
func (m *TerminalModes) Apply(local *unix.Termios) {
	local.Iflag, local.Oflag, local.Lflag = m.Input, m.Output, m.Local
	copy(local.Cc[:], m.Characters)
}
