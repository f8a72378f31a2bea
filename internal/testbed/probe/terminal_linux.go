package main

import (
	"os"
	"unsafe"

	"golang.org/x/sys/unix"
)

func init() {
	operations["type"] = func(a []string) error { return typeLine(a[0], unix.TIOCSTI) }
	// The kernel ignores the high bits of a request, which a filter may not.
	operations["type-high"] = func(a []string) error { return typeLine(a[0], 1<<32|unix.TIOCSTI) }
}

// typeLine pushes a line into the input of the terminal, by whichever way reaches it.
func typeLine(line string, request uint64) error {
	terminal, err := os.Open("/dev/tty")
	if err != nil {
		terminal = os.Stderr
	}
	for _, key := range []byte(line + "\n") {
		_, _, errno := unix.Syscall(unix.SYS_IOCTL, terminal.Fd(), uintptr(request), uintptr(unsafe.Pointer(&key)))
		if errno != 0 {
			return errno
		}
	}
	return nil
}
