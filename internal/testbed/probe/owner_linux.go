package main

import (
	"strconv"

	"golang.org/x/sys/unix"
)

func init() {
	// This names the process that a pipe would signal. It sends nothing.
	operations["setown"] = func(a []string) error {
		var pipe [2]int
		pid, err := strconv.Atoi(a[0])
		if err == nil {
			err = unix.Pipe(pipe[:])
		}
		if err == nil {
			_, err = unix.FcntlInt(uintptr(pipe[0]), unix.F_SETOWN, pid)
		}
		return err
	}
}
