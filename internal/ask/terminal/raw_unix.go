//go:build unix

package terminal

// IsRaw reports whether a command has the terminal, so that a line feed alone may not start a line.
func IsRaw() bool { return active.Load() != nil }
