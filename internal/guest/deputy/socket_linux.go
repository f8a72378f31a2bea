package deputy

import (
	"encoding/binary"
	"errors"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/cordon-sandbox/cordon/internal/sys/linux"
)

// address is a struct sockaddr.
type address []byte

func (c *call) address() address {
	return c.bytes(1, uint64(uint32(c.Args[2])), unix.SizeofSockaddrAny+16, unix.EINVAL)
}

func (a address) family() int {
	if len(a) < 2 {
		return unix.AF_UNSPEC
	}
	return int(binary.NativeEndian.Uint16(a))
}

// use passes the address to bind or connect.
func (a address) use(call uintptr, socket int) error {
	_, _, errno := unix.Syscall(call, uintptr(socket), uintptr(unsafe.Pointer(unsafe.SliceData(a))), uintptr(len(a)))
	if errno != 0 {
		return errno
	}
	return nil
}

// connect is always made by the deputy, on a copy of the caller's socket. No
// wall stops a connection to a Unix socket, so it never goes back to the kernel.
func connect(c *call) action {
	to := c.address()
	return func() error {
		if c.inMachine() && to.ip() == nil {
			return errKernel
		}
		socket, err := c.socket(unix.EISCONN)
		if err != nil {
			return err
		}
		switch to.family() {
		case unix.AF_UNIX:
			return c.settle(socket, c.connectUnix(socket, to))
		case unix.AF_INET, unix.AF_INET6:
			return c.settle(socket, c.connectIP(socket, to))
		}
		return c.dial(socket, to)
	}
}

func bind(c *call) action {
	at := c.address()
	return func() error {
		if at.family() != unix.AF_UNIX {
			// Some resolvers bind, and never connect.
			c.supervisor.Wake()
		}
		if endpoint, _ := at.endpoint(); endpoint.Port() != 0 {
			c.own.chosePort[endpoint.Port()] = true
		}
		// A spare of a socket that was bound and closed would still hold its port.
		c.sweepSpares()
		if c.inMachine() || at.family() != unix.AF_UNIX && !c.sharesClosedNetwork() {
			return errKernel
		}
		socket, err := c.socket(unix.EINVAL)
		if err != nil {
			return err
		}
		if at.family() == unix.AF_UNIX {
			return c.bindUnix(socket, at)
		}
		return c.bindLoopback(socket, at)
	}
}

// dial connects, and blocks the caller alone if its socket is a blocking one.
func (c *call) dial(socket int, to address) error {
	flags, err := unix.FcntlInt(uintptr(socket), unix.F_GETFL, 0)
	if err != nil {
		return err
	}
	if flags&unix.O_NONBLOCK != 0 {
		return to.use(unix.SYS_CONNECT, socket)
	}
	attempt := func(wait time.Duration) (done bool) {
		_ = unix.SetNonblock(socket, true)
		defer func() { _ = unix.SetNonblock(socket, false) }()
		switch err = to.use(unix.SYS_CONNECT, socket); {
		case errors.Is(err, unix.EAGAIN):
			// A Unix socket's backlog is full.
			time.Sleep(wait / 4)
			return false
		case errors.Is(err, unix.EINPROGRESS), errors.Is(err, unix.EALREADY):
			writable := []unix.PollFd{{Fd: int32(socket), Events: unix.POLLOUT}}
			if ready, _ := unix.Poll(writable, int(wait.Milliseconds())); ready <= 0 {
				return false
			}
			// Asking again gives the outcome, and settles the socket's state.
			err = to.use(unix.SYS_CONNECT, socket)
		}
		return true
	}
	if attempt(0) {
		return err
	}
	expired := sendTimeout(socket)
	if interrupted := c.await(mostSignals, func() bool { return attempt(patience) || expired() }); interrupted != nil {
		return interrupted
	}
	if errors.Is(err, unix.EALREADY) {
		return unix.EINPROGRESS
	}
	return err
}

// sendTimeout reports when SO_SNDTIMEO, which bounds a blocking connect, runs out.
func sendTimeout(socket int) (expired func() bool) {
	began := time.Now()
	limit, err := unix.GetsockoptTimeval(socket, unix.SOL_SOCKET, unix.SO_SNDTIMEO)
	return func() bool { return err == nil && limit.Nano() > 0 && time.Since(began) > time.Duration(limit.Nano()) }
}

// A Unix datagram can name its recipient in memory that the filter cannot
// see, so commands get packet sockets instead: those keep message boundaries
// too, but send only to a peer that the deputy has checked.

const socketFlags = unix.SOCK_NONBLOCK | unix.SOCK_CLOEXEC

func makeSocket(c *call) action {
	return func() error {
		family, kind := c.number(0), c.number(1)&^socketFlags
		if family == unix.AF_UNIX && kind&^1 == unix.SOCK_DGRAM {
			kind = unix.SOCK_SEQPACKET
		}
		fd, err := unix.Socket(family, kind|unix.SOCK_CLOEXEC|c.number(1)&socketFlags, c.number(2))
		if err != nil {
			return err
		}
		if err := c.keepSpare(fd); err != nil {
			linux.Close(fd)
			return err
		}
		c.file = &givenFile{fd: fd, closeOnExec: c.number(1)&unix.SOCK_CLOEXEC != 0, closeFirst: true}
		return nil
	}
}

func packetPair(c *call) action {
	return func() error {
		pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_SEQPACKET|unix.SOCK_CLOEXEC|c.number(1)&socketFlags, 0)
		if err != nil {
			return err
		}
		defer linux.Close(pair[:]...)
		var numbers []byte
		for _, fd := range pair {
			number, err := c.listener.Give(c.ID, fd, c.number(1)&unix.SOCK_CLOEXEC != 0)
			if err != nil {
				return err
			}
			numbers = binary.NativeEndian.AppendUint32(numbers, uint32(number))
		}
		return c.transfer(true, c.Args[3], numbers)
	}
}

func inodeOf(fd int) uint64 {
	var stat unix.Stat_t
	_ = unix.Fstat(fd, &stat)
	return stat.Ino
}
