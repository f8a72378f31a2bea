//go:build unix

package main

import (
	"fmt"
	"os/exec"
	"runtime"
	"strconv"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

func init() {
	operations["hold"] = hold
	operations["daemon"] = daemon
	operations["allocate"] = allocate
	operations["cpus"] = func([]string) error {
		fmt.Println(runtime.NumCPU())
		return nil
	}
}

// hold locks a file, so that the host can tell whether this process lives. It
// ends once the file is gone, so it never outlives its fixture.
func hold(a []string) error {
	return withReadOnly(a[0], func(fd int) error {
		if err := unix.Flock(fd, unix.LOCK_EX); err != nil {
			return err
		}
		fmt.Println("holding")
		for unix.Access(a[0], unix.F_OK) == nil {
			time.Sleep(50 * time.Millisecond)
		}
		return nil
	})
}

// daemon leaves an orphan that holds a file, in a session of its own.
func daemon(a []string) error {
	child := exec.Command("probe", "hold", a[0])
	child.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	out, err := child.StdoutPipe()
	if err != nil {
		return err
	}
	if err := child.Start(); err != nil {
		return err
	}
	_, err = out.Read(make([]byte, 1))
	return err
}

// allocate touches so many MiB, and keeps them long enough for a sampler to see.
func allocate(a []string) error {
	size, err := strconv.Atoi(a[0])
	if err != nil {
		return err
	}
	memory, err := unix.Mmap(-1, 0, size<<20, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANON)
	if err != nil {
		return err
	}
	for at := 0; at < len(memory); at += 4096 {
		memory[at] = 1
	}
	time.Sleep(time.Second)
	return nil
}
