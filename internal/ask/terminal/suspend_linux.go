package terminal

import (
	"runtime"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Suspend stops this process as Ctrl-Z would, and returns when it is continued.
// With wholeJob it also stops the rest of its process group, which a raw
// terminal did not. Go never gives a signal that it has handled back to the
// kernel, and SIGSTOP would hang where no shell is there to continue it.
func Suspend(wholeJob bool) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	const defaultHandler, ignoreHandler = 0, 1
	var original disposition
	swapDisposition(&disposition{ignoreHandler}, &original)
	if wholeJob {
		_ = unix.Kill(0, unix.SIGTSTP)
	}
	swapDisposition(&disposition{defaultHandler}, nil)
	_ = unix.Tgkill(unix.Getpid(), unix.Gettid(), unix.SIGTSTP)
	swapDisposition(&original, nil)
}

// disposition is the kernel's struct sigaction, which starts with the handler.
type disposition [4]uintptr

func swapDisposition(next, previous *disposition) {
	const maskSize = 8
	_, _, _ = unix.RawSyscall6(unix.SYS_RT_SIGACTION, uintptr(unix.SIGTSTP),
		uintptr(unsafe.Pointer(next)), uintptr(unsafe.Pointer(previous)), maskSize, 0, 0)
}
