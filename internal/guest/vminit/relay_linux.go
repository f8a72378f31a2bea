package vminit

import (
	"errors"
	"fmt"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/cordon-sandbox/cordon/internal/proto/link"
)

var errGuestEnded = errors.New("the virtual machine's main process has ended")

// relay joins the port to a socket for each lane, on one thread.
type relay struct {
	port, sessions int
	lanes          [link.Control]lane
	awake          bool
	// in holds what has come from the port, up to the end of no frame yet.
	in, out []byte
}

type lane struct {
	fd int
	// pending waits for room in the socket, so that one lane never holds another up.
	pending []byte
}

// call makes a system call behind the scheduler's back. Waking its monitor
// thread at each one costs more than the relaying does.
func call(number uintptr, fd int, buffer []byte, flags uintptr) (int, unix.Errno) {
	for {
		size, _, errno := unix.RawSyscall6(number, uintptr(fd),
			uintptr(unsafe.Pointer(&buffer[0])), uintptr(len(buffer)), flags, 0, 0)
		if errno != unix.EINTR {
			return int(size), errno
		}
	}
}

// await lets the runtime sleep only once the port has been quiet for a while.
func await(fds []unix.PollFd) {
	busy := unix.Timespec{Sec: 1}
	ready, _, _ := unix.RawSyscall6(unix.SYS_PPOLL, uintptr(unsafe.Pointer(&fds[0])), uintptr(len(fds)),
		uintptr(unsafe.Pointer(&busy)), 0, 0, 0)
	if ready == 0 {
		_, _ = unix.Poll(fds, -1)
	}
}

func (r *relay) run() error {
	const frameSize = link.HeaderSize + link.MaxBody
	r.in, r.out = make([]byte, 0, 2*frameSize), make([]byte, frameSize)
	const portAt, sessionsAt = len(r.lanes), len(r.lanes) + 1
	fds := []unix.PollFd{portAt: {Fd: int32(r.port), Events: unix.POLLIN}, sessionsAt: {Fd: int32(r.sessions)}}
	err := r.answer(link.Frozen)
	for err == nil {
		for i := range r.lanes {
			if fds[i] = (unix.PollFd{Fd: -1}); r.awake {
				fds[i] = unix.PollFd{Fd: int32(r.lanes[i].fd), Events: unix.POLLIN}
			}
			if len(r.lanes[i].pending) > 0 {
				fds[i].Events |= unix.POLLOUT
			}
		}
		await(fds)
		if fds[sessionsAt].Revents != 0 {
			return errGuestEnded
		}
		for i := range r.lanes {
			if fds[i].Revents&unix.POLLOUT != 0 {
				r.lanes[i].deliver(nil)
			}
			if fds[i].Revents&^unix.POLLOUT != 0 && err == nil {
				err = r.passOut(link.Lane(i))
			}
		}
		if fds[portAt].Revents != 0 && err == nil {
			err = r.passIn()
		}
	}
	return err
}

func (l *lane) deliver(more []byte) {
	if len(l.pending) > 0 {
		more = append(l.pending, more...)
	}
	size, errno := call(unix.SYS_SENDTO, l.fd, more, unix.MSG_DONTWAIT|unix.MSG_NOSIGNAL)
	switch {
	case errno == unix.EAGAIN:
		size = 0
	case errno != 0 || size == len(more):
		l.pending = nil
		return
	}
	if len(l.pending) > 0 {
		l.pending = more[size:]
	} else {
		l.pending = append(l.pending, more[size:]...)
	}
}

func (r *relay) passOut(from link.Lane) error {
	size, errno := call(unix.SYS_RECVFROM, r.lanes[from].fd, r.out[link.HeaderSize:], unix.MSG_DONTWAIT)
	switch {
	case errno == unix.EAGAIN:
		return nil
	case errno != 0 || size == 0:
		return fmt.Errorf("lane %d has closed", from)
	}
	return r.send(from, r.out[:link.HeaderSize+size])
}

func (r *relay) answer(verb link.Verb) error {
	return r.send(link.Control, []byte{link.HeaderSize: byte(verb)})
}

func (r *relay) send(to link.Lane, frame []byte) error {
	for link.PutHeader(frame, to); len(frame) > 0; {
		size, errno := call(unix.SYS_WRITE, r.port, frame, 0)
		if errno != 0 {
			return fmt.Errorf("writing to the port: %w", errno)
		}
		frame = frame[size:]
	}
	return nil
}

func (r *relay) passIn() error {
	size, errno := call(unix.SYS_READ, r.port, r.in[len(r.in):cap(r.in)], 0)
	if errno != 0 || size == 0 {
		return errors.New("the host has gone")
	}
	rest := r.in[:len(r.in)+size]
	for len(rest) >= link.HeaderSize {
		to, size, valid := link.ParseHeader(rest)
		if !valid {
			return errors.New("the host sent no frame")
		}
		end := link.HeaderSize + size
		if len(rest) < end {
			break
		}
		if to != link.Control {
			r.lanes[to].deliver(rest[link.HeaderSize:end])
		} else if err := r.obey(rest[link.HeaderSize:end]); err != nil {
			return err
		}
		rest = rest[end:]
	}
	r.in = append(r.in[:0], rest...)
	return nil
}

func (r *relay) obey(body []byte) error {
	order, valid := link.ParseOrder(body)
	switch {
	case !valid:
		return errors.New("the host sent no order")
	case order.Verb == link.Freeze:
		r.awake = false
		return r.answer(link.Frozen)
	case order.Verb == link.Tick:
		return setClock(order.Now)
	}
	err := setClock(order.Now)
	if order.Verb == link.Start {
		err = errors.Join(err, reseed(order.Seed), r.renewSession())
	}
	if r.awake = true; err != nil {
		return err
	}
	return r.answer(link.Awake)
}
