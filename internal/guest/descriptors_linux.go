package guest

import (
	"errors"
	"io"
	"os"
	"strconv"

	"golang.org/x/sys/unix"

	"github.com/cordon-sandbox/cordon/internal/sys/linux"
)

const ownDescriptors = "/proc/self/fd"

// closeRangeOnExec fails under gVisor and some engines' filters.
func closeRangeOnExec(first int) bool {
	return unix.CloseRange(uint(first), ^uint(0)>>32, unix.CLOSE_RANGE_CLOEXEC) == nil
}

func newPipe() (ends [2]int, err error) {
	err = unix.Pipe2(ends[:], unix.O_CLOEXEC)
	return ends, err
}

func socketPair() ([2]int, error) {
	return unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC|unix.SOCK_NONBLOCK, 0)
}

// openDevice opens a device as commands see it.
func (g *guest) openDevice(path string, flags int) (int, error) {
	flags |= deviceFlags
	if g.view == nil {
		return unix.Open(path, flags, 0)
	}
	return unix.Openat(g.view.Root(), "."+path, flags, 0)
}

// disarm returns a descriptor like fd that gives no more than it was opened
// for. Behind mounts, /proc/self/fd would lead to the host's writable ones.
func (g *guest) disarm(fd int, s *stdio) (int, error) {
	var stat unix.Stat_t
	flags, err := unix.FcntlInt(uintptr(fd), unix.F_GETFL, 0)
	if err = errors.Join(err, unix.Fstat(fd, &stat)); err != nil || g.view == nil {
		return fd, err
	}
	readFile := linux.Is(&stat, unix.S_IFREG) && flags&unix.O_ACCMODE == unix.O_RDONLY && stat.Nlink > 0
	if !readFile && !linux.Is(&stat, unix.S_IFDIR) && !linux.Is(&stat, unix.S_IFCHR) && !linux.Is(&stat, unix.S_IFBLK) {
		return fd, nil
	}
	reopened, err := g.view.ReadOnly(fd, flags&(unix.O_ACCMODE|unix.O_NONBLOCK))
	if err != nil && readFile {
		return feed(os.NewFile(uintptr(fd), "input"))
	}
	if offset, seekErr := unix.Seek(fd, 0, io.SeekCurrent); err == nil && readFile && seekErr == nil {
		_, err = unix.Seek(reopened, offset, io.SeekStart)
		if twin, dupErr := unix.FcntlInt(uintptr(reopened), unix.F_DUPFD_CLOEXEC, 0); dupErr == nil {
			s.twins = append(s.twins, [2]int{fd, twin})
			return reopened, err
		}
	}
	linux.Close(fd)
	return reopened, err
}

func (g *guest) openPeer(master int) (int, error) {
	if err := unix.IoctlSetPointerInt(master, unix.TIOCSPTLCK, 0); err != nil {
		return -1, err
	}
	const flags = unix.O_RDWR | unix.O_NOCTTY | unix.O_CLOEXEC
	if peer, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(master), unix.TIOCGPTPEER, flags); errno == 0 {
		return int(peer), nil
	}
	// gVisor has only the older way.
	number, err := unix.IoctlGetUint32(master, unix.TIOCGPTN)
	if err != nil {
		return -1, err
	}
	return g.openDevice("/dev/pts/"+strconv.Itoa(int(number)), 0)
}
