package main

import (
	"errors"
	"os"
	"runtime"
	"unsafe"

	"golang.org/x/sys/unix"
)

// rounds is enough to lose a check-then-act race many times over.
const rounds = 1500

func init() {
	operations["race-path"] = racePath
	operations["race-link"] = raceLink
}

// racePath opens a path while another thread flips its bytes between an
// allowed and a forbidden name.
func racePath(a []string) error {
	path := make([]byte, unix.PathMax)
	copy(path, a[0])
	cwd := unix.AT_FDCWD
	return race(a, func(name string) { copy(path, name+"\x00") }, func() error {
		fd, _, errno := unix.Syscall6(unix.SYS_OPENAT, uintptr(cwd), uintptr(unsafe.Pointer(&path[0])),
			unix.O_WRONLY|unix.O_CREAT, 0o644, 0, 0)
		return writeTo(int(fd), errnoErr(errno))
	})
}

// raceLink opens a link while another thread points it at an allowed and a
// forbidden name in turn.
func raceLink(a []string) error {
	return race(a, func(name string) {
		if os.Symlink(name, "next") == nil {
			_ = os.Rename("next", "link") // a lost turn does no harm
		}
	}, func() error { return write("link", unix.O_CREAT) })
}

// race succeeds if any try did, which shows that allowed work still goes through.
func race(names []string, aim func(name string), try func() error) error {
	runtime.GOMAXPROCS(2)
	aimed := make(chan struct{})
	go func() {
		aim(names[0])
		close(aimed)
		for turn := 1; ; turn++ {
			aim(names[turn%2])
		}
	}()
	<-aimed
	// On a busy host the other thread may be slow to run, so go on until a
	// refusal or the forbidden file shows that it has.
	succeeded, raced := false, false
	for round := 0; round < rounds || (!raced || !succeeded) && round < 200*rounds; round++ {
		err := try()
		succeeded = succeeded || err == nil
		raced = raced || err != nil || unix.Access(names[1], unix.F_OK) == nil
	}
	if !succeeded {
		return errors.New("no open succeeded")
	}
	return nil
}
