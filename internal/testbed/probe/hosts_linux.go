package main

import (
	"os"
	"os/exec"
	"runtime"
	"unsafe"

	"golang.org/x/sys/unix"
)

// A lack is a system call that a poorer host refuses: always, or when an
// argument passes a test.
type lack struct {
	call     uint32
	errno    unix.Errno
	test     uint16 // BPF_JSET, BPF_JEQ or 0
	argument uint32
	value    uint32
}

// These operations run their arguments as a command on an imitation of such a host.
func init() {
	// Docker's default filter, for a container with no added capabilities.
	container := append(
		lacking(unix.EPERM, unix.SYS_UNSHARE, unix.SYS_SETNS, unix.SYS_MOUNT, unix.SYS_UMOUNT2, unix.SYS_PIVOT_ROOT,
			unix.SYS_OPEN_TREE, unix.SYS_MOVE_MOUNT, unix.SYS_FSOPEN, unix.SYS_MOUNT_SETATTR,
			unix.SYS_PIDFD_GETFD, unix.SYS_KCMP, unix.SYS_IO_URING_SETUP,
			unix.SYS_PROCESS_VM_READV, unix.SYS_PROCESS_VM_WRITEV),
		lack{call: unix.SYS_CLONE3, errno: unix.ENOSYS},
		lack{
			unix.SYS_CLONE, unix.EPERM, unix.BPF_JSET, 0,
			unix.CLONE_NEWUSER | unix.CLONE_NEWNS | unix.CLONE_NEWPID | unix.CLONE_NEWNET,
		},
	)
	operations["in-container"] = imitate(container)

	// What came after Linux 5.13, as far as a filter can see it.
	old := []lack{
		{unix.SYS_PIDFD_OPEN, unix.EINVAL, unix.BPF_JSET, 1, unix.O_EXCL}, // PIDFD_THREAD
		{unix.SYS_SECCOMP, unix.EINVAL, unix.BPF_JSET, 1, unix.SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV},
		{unix.SYS_IOCTL, unix.EINVAL, unix.BPF_JEQ, 1, unix.SECCOMP_IOCTL_NOTIF_SET_FLAGS},
	}
	for call := uint32(unix.SYS_LANDLOCK_RESTRICT_SELF + 1); call < 512; call++ {
		old = append(old, lacking(unix.ENOSYS, call)...)
	}
	operations["on-old-kernel"] = imitate(old)

	operations["without-seccomp"] = imitate([]lack{
		{call: unix.SYS_SECCOMP, errno: unix.ENOSYS},
		{unix.SYS_PRCTL, unix.EINVAL, unix.BPF_JEQ, 0, unix.PR_SET_SECCOMP},
	})
	operations["without-walls"] = imitate(append(lacking(unix.ENOSYS, unix.SYS_LANDLOCK_CREATE_RULESET), container...))
}

func lacking(errno unix.Errno, calls ...uint32) []lack {
	var lacks []lack
	for _, call := range calls {
		lacks = append(lacks, lack{call: call, errno: errno})
	}
	return lacks
}

func imitate(lacks []lack) operation {
	return func(argv []string) error {
		path, err := exec.LookPath(argv[0])
		if err != nil {
			return err
		}
		runtime.LockOSThread() // the filter holds for this thread, which then execs
		if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
			return err
		}
		filter := compile(lacks)
		program := unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]}
		_, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, 0,
			uintptr(unsafe.Pointer(&program)))
		if errno != 0 {
			return errno
		}
		return unix.Exec(path, argv, os.Environ())
	}
}

func compile(lacks []lack) []unix.SockFilter {
	const load = unix.BPF_LD | unix.BPF_W | unix.BPF_ABS
	const firstArgument = 16 // in struct seccomp_data, whose call number is at 0
	var filter []unix.SockFilter
	for _, l := range lacks {
		var body []unix.SockFilter
		if l.test != 0 {
			body = []unix.SockFilter{
				{Code: load, K: firstArgument + 8*l.argument},
				{Code: unix.BPF_JMP | l.test, K: l.value, Jf: 1},
			}
		}
		body = append(body, unix.SockFilter{Code: unix.BPF_RET, K: unix.SECCOMP_RET_ERRNO | uint32(l.errno)})
		filter = append(filter,
			unix.SockFilter{Code: load},
			unix.SockFilter{Code: unix.BPF_JMP | unix.BPF_JEQ, K: l.call, Jf: uint8(len(body))})
		filter = append(filter, body...)
	}
	return append(filter, unix.SockFilter{Code: unix.BPF_RET, K: unix.SECCOMP_RET_ALLOW})
}
