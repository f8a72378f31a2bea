package relay

import (
	"errors"
	"net"

	"golang.org/x/sys/unix"
)

// move splices between TCP sockets. io.Copy does too, but it keeps a pipe for
// as long as the connection lives: four more descriptors for each idle Join.
func move(dst, src net.Conn) (int64, error) {
	to, toTCP := dst.(*net.TCPConn)
	from, fromTCP := src.(*net.TCPConn)
	if !toTCP || !fromTCP {
		return copyBuffered(dst, src)
	}
	total, err := splice(to, from)
	if errors.Is(err, errNoSplice) {
		n, err := copyBuffered(dst, src)
		return total + n, err
	}
	return total, err
}

var errNoSplice = errors.New("splice is not available")

func splice(dst, src *net.TCPConn) (total int64, err error) {
	reader, err := src.SyscallConn()
	if err != nil {
		return 0, err
	}
	writer, err := dst.SyscallConn()
	if err != nil {
		return 0, errWrite
	}
	var t transfer
	fill, drain := t.fill, t.drain
	for {
		if err := reader.Read(fill); err != nil {
			return total, err
		}
		if t.held == 0 {
			return total, t.err
		}
		total += int64(t.held)
		if err := writer.Write(drain); err != nil || t.err != nil {
			t.pipe.close() // It has bytes in it, which nobody else may see.
			return total - int64(t.held), errWrite
		}
		t.pipe.release()
	}
}

// transfer is one pipeful on its way. Its methods return false to wait for the
// socket.
type transfer struct {
	pipe pipe
	held int
	err  error
}

func (t *transfer) fill(socket uintptr) bool {
	var ok bool
	if t.pipe, ok = takePipe(); !ok {
		t.err = errNoSplice
		return true
	}
	t.held, t.err = spliceOnce(t.pipe.write, int(socket), pipeSize)
	if t.held == 0 {
		t.pipe.release()
	}
	if errors.Is(t.err, unix.EINVAL) || errors.Is(t.err, unix.ENOSYS) || errors.Is(t.err, unix.EPERM) {
		t.err = errNoSplice
	}
	return !errors.Is(t.err, unix.EAGAIN)
}

func (t *transfer) drain(socket uintptr) bool {
	for t.held > 0 {
		var n int
		if n, t.err = spliceOnce(int(socket), t.pipe.read, t.held); t.err != nil {
			return !errors.Is(t.err, unix.EAGAIN)
		}
		t.held -= n
	}
	return true
}

func spliceOnce(to, from, limit int) (int, error) {
	for {
		n, err := unix.Splice(from, nil, to, nil, limit, unix.SPLICE_F_MOVE|unix.SPLICE_F_NONBLOCK)
		if !errors.Is(err, unix.EINTR) {
			return max(int(n), 0), err
		}
	}
}
