//go:build unix

package main

import "golang.org/x/sys/unix"

func init() { operations["relock"] = relock }

// relock takes a lock again and again, and fails if a close has not released it.
func relock(a []string) error {
	for range 500 {
		for _, flags := range []int{unix.O_WRONLY | unix.O_CREAT, unix.O_RDONLY} {
			fd, err := unix.Open(a[0], flags, 0o644)
			if err != nil {
				return err
			}
			err = unix.Flock(fd, unix.LOCK_EX|unix.LOCK_NB)
			_ = unix.Close(fd)
			if err != nil {
				return err
			}
		}
	}
	return nil
}
