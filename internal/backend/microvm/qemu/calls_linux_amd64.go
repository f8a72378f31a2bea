package qemu

import "golang.org/x/sys/unix"

// olderCalls change a file's attributes, and exist on this architecture alone.
func olderCalls() []uint32 {
	return []uint32{
		unix.SYS_CHMOD, unix.SYS_CHOWN, unix.SYS_LCHOWN, unix.SYS_UTIME, unix.SYS_UTIMES, unix.SYS_FUTIMESAT,
	}
}
