package deputy

import (
	"errors"
	"os"
	"strconv"

	"golang.org/x/sys/unix"

	"github.com/cordon-sandbox/cordon/internal/sys/linux"
)

// Docker's default filter refuses pidfd_getfd, so there the deputy cannot take
// a copy of a caller's socket. It makes every socket instead, and keeps a
// spare until the socket is connected or listening.
type spares struct {
	byInode map[uint64]int
	// sweepAt is the count at which to look for sockets that were closed unused.
	sweepAt int
}

// canTakeDescriptors tries pidfd_getfd on this process.
func canTakeDescriptors() bool {
	self, err := unix.PidfdOpen(os.Getpid(), 0)
	if err != nil {
		return false
	}
	duplicate, err := unix.PidfdGetfd(self, self, 0)
	linux.Close(self, duplicate)
	return err == nil
}

// socket returns the socket in the call's first argument. With no spare of it
// left, the error is settled.
func (c *call) socket(settled error) (int, error) {
	if c.spares == nil {
		return c.descriptor(c.number(0))
	}
	var stat unix.Stat_t
	if err := unix.Fstatat(c.proc, c.procPath(procName(c.number(0))), &stat, 0); err != nil {
		return -1, unix.EBADF
	}
	if !linux.Is(&stat, unix.S_IFSOCK) {
		return -1, unix.ENOTSOCK
	}
	spare, found := c.spares.byInode[stat.Ino]
	if !found {
		return -1, settled
	}
	return c.keep(unix.FcntlInt(uintptr(spare), unix.F_DUPFD_CLOEXEC, 0))
}

func (c *call) keepSpare(socket int) error {
	if c.spares == nil {
		return nil
	}
	if len(c.spares.byInode) >= c.spares.sweepAt {
		c.sweepSpares()
	}
	spare, err := unix.FcntlInt(uintptr(socket), unix.F_DUPFD_CLOEXEC, 0)
	if err == nil {
		c.spares.byInode[inodeOf(socket)] = spare
	}
	return err
}

// settle lets go of a socket that now has a peer or listens, so that it closes
// when the command closes it. It passes outcome through.
func (c *call) settle(socket int, outcome error) error {
	if c.spares == nil || outcome != nil && !errors.Is(outcome, unix.EINPROGRESS) {
		return outcome
	}
	// A datagram socket may connect again.
	if kind, _ := unix.GetsockoptInt(socket, unix.SOL_SOCKET, unix.SO_TYPE); kind != unix.SOCK_DGRAM {
		c.spares.drop(inodeOf(socket))
	}
	return outcome
}

func (s *spares) drop(inode uint64) {
	if spare, found := s.byInode[inode]; found {
		linux.Close(spare)
		delete(s.byInode, inode)
	}
}

// sweepSpares drops the spares of sockets that no command holds any more.
func (c *call) sweepSpares() {
	if c.spares == nil {
		return
	}
	held := map[string]bool{}
	for _, pid := range linux.Members(c.setup.Marker).List() {
		folder := "/proc/" + strconv.Itoa(pid) + "/fd/"
		for _, fd := range linux.Names(folder) {
			target, _ := os.Readlink(folder + fd)
			held[target] = true
		}
	}
	for inode := range c.spares.byInode {
		if !held["socket:["+strconv.FormatUint(inode, 10)+"]"] {
			c.spares.drop(inode)
		}
	}
	c.spares.sweepAt = 2*len(c.spares.byInode) + 64
}
