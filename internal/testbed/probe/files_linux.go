package main

import (
	"fmt"
	"path/filepath"

	"golang.org/x/sys/unix"
)

func init() {
	operations["openat2"] = func(a []string) error {
		how := unix.OpenHow{Flags: unix.O_WRONLY | unix.O_CREAT | unix.O_TRUNC, Mode: 0o644}
		return writeTo(unix.Openat2(unix.AT_FDCWD, a[0], &how))
	}
	operations["openat2-unknown"] = func(a []string) error {
		how := unix.OpenHow{Flags: unix.O_WRONLY | unix.O_CREAT | 1<<62, Mode: 0o644}
		return writeTo(unix.Openat2(unix.AT_FDCWD, a[0], &how))
	}
	operations["exchange"] = func(a []string) error {
		return unix.Renameat2(unix.AT_FDCWD, a[0], unix.AT_FDCWD, a[1], unix.RENAME_EXCHANGE)
	}
	operations["reopen"] = func(a []string) error {
		return withReadOnly(a[0], func(fd int) error { return write(fdPath(fd), unix.O_APPEND) })
	}
	// An unnamed file gets its name only once it is written.
	operations["tmpfile"] = func(a []string) error {
		fd, err := unix.Open(filepath.Dir(a[0]), unix.O_WRONLY|unix.O_TMPFILE, 0o644)
		if err != nil {
			return err
		}
		if _, err := unix.Write(fd, []byte(mark)); err != nil {
			return err
		}
		return unix.Linkat(unix.AT_FDCWD, fdPath(fd), unix.AT_FDCWD, a[0], unix.AT_SYMLINK_FOLLOW)
	}
}

func fdPath(fd int) string { return fmt.Sprintf("/proc/self/fd/%d", fd) }
