package linux

import (
	"runtime"

	"golang.org/x/sys/unix"
)

// forkGroupLeader clones a child that makes a process group and exits, without
// touching the memory that it shares. It returns the child's id or a negated errno.
func forkGroupLeader(flags uintptr) int

// EmptyGroup makes a process group in this session that no living process is
// in. Its leader is a child that has exited, and it lasts until that is reaped.
func EmptyGroup() (int, error) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	// A signal handler must not run in the child.
	before, err := BlockSignals()
	if err != nil {
		return 0, err
	}
	// With all of this shared, the kernel has next to nothing to copy.
	leader := forkGroupLeader(unix.CLONE_VM | unix.CLONE_VFORK | unix.CLONE_FILES | uintptr(unix.SIGCHLD))
	if err := unix.PthreadSigmask(unix.SIG_SETMASK, &before, nil); err != nil {
		return 0, err
	}
	if leader < 0 {
		return 0, unix.Errno(-leader)
	}
	return leader, nil
}

// BlockSignals blocks every signal for this thread, and returns the mask that it had.
func BlockSignals() (before unix.Sigset_t, err error) {
	var all unix.Sigset_t
	for i := range all.Val {
		all.Val[i] = ^all.Val[i]
	}
	err = unix.PthreadSigmask(unix.SIG_BLOCK, &all, &before)
	return before, err
}
