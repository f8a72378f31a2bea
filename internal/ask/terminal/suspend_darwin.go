package terminal

import (
	"golang.org/x/sys/unix"
)

// Suspend stops this process, or with wholeJob its group, until it is continued.
func Suspend(wholeJob bool) {
	target := unix.Getpid()
	if wholeJob {
		target = 0
	}
	_ = unix.Kill(target, unix.SIGSTOP)
}
