package main

import (
	"os"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

func init() {
	// swap-path ASKED OTHER SIGN changes the bytes of a paused call's path.
	operations["swap-path"] = func(a []string) error {
		path := make([]byte, unix.PathMax)
		copy(path, a[0])
		go whenAsked(a[2], func() error { copy(path, a[1]+"\x00"); return nil })
		cwd := unix.AT_FDCWD
		fd, _, errno := unix.Syscall6(unix.SYS_OPENAT, uintptr(cwd), uintptr(unsafe.Pointer(&path[0])),
			unix.O_WRONLY|unix.O_CREAT, 0o644, 0, 0)
		return writeTo(int(fd), errnoErr(errno))
	}
	// swap-link ASKED OTHER SIGN points the link that a paused call opens elsewhere.
	operations["swap-link"] = func(a []string) error {
		if err := os.Symlink(a[0], "link"); err != nil {
			return err
		}
		go whenAsked(a[2], func() error {
			if err := os.Symlink(a[1], "next"); err != nil {
				return err
			}
			return os.Rename("next", "link")
		})
		return write("link", unix.O_CREAT)
	}
}

// whenAsked swaps once the answerer has made the file sign, then makes "swapped" for it.
func whenAsked(sign string, swap func() error) {
	for unix.Access(sign, unix.F_OK) != nil {
		time.Sleep(time.Millisecond)
	}
	if swap() == nil {
		_ = write("swapped", unix.O_CREAT) // the test misses it if this fails
	}
}
