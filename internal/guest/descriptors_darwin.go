package guest

import (
	"errors"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/cordon-sandbox/cordon/internal/sys/linux"
)

const ownDescriptors = "/dev/fd"

func closeRangeOnExec(int) bool { return false }

func newPipe() ([2]int, error) {
	return closedOnExec(func() (ends [2]int, err error) {
		err = unix.Pipe(ends[:])
		return ends, err
	})
}

func socketPair() ([2]int, error) {
	ends, err := closedOnExec(func() ([2]int, error) { return unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM, 0) })
	if err != nil {
		return ends, err
	}
	if err = errors.Join(unix.SetNonblock(ends[0], true), unix.SetNonblock(ends[1], true)); err != nil {
		linux.Close(ends[:]...)
	}
	return ends, err
}

// closedOnExec lets no child be forked between open and the marking of its ends.
func closedOnExec(open func() ([2]int, error)) ([2]int, error) {
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	ends, err := open()
	if err == nil {
		unix.CloseOnExec(ends[0])
		unix.CloseOnExec(ends[1])
	}
	return ends, err
}

func (*guest) openDevice(path string, flags int) (int, error) {
	return unix.Open(path, flags|deviceFlags, 0)
}

func (*guest) disarm(fd int, _ *stdio) (int, error) { return fd, nil }

func (g *guest) openPeer(master int) (int, error) {
	err := errors.Join(unix.IoctlSetInt(master, unix.TIOCPTYGRANT, 0), unix.IoctlSetInt(master, unix.TIOCPTYUNLK, 0))
	if err != nil {
		return -1, err
	}
	var name [128]byte
	_, _, errno := syscall.Syscall(syscall.SYS_IOCTL, uintptr(master), unix.TIOCPTYGNAME,
		uintptr(unsafe.Pointer(&name)))
	if errno != 0 {
		return -1, errno
	}
	return g.openDevice(unix.ByteSliceToString(name[:]), 0)
}
