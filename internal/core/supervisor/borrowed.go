//go:build unix

package supervisor

import (
	"errors"
	"io"
	"os"

	"golang.org/x/sys/unix"
)

// borrowed is another process's input. A read that merely blocked on it would
// outlast the command, and take what is meant for the next reader.
type borrowed struct {
	file *os.File
	// returned becomes readable when giveBack is closed.
	returned, giveBack *os.File
}

// Borrow reads file until the result is closed, which leaves file open.
func Borrow(file *os.File) (io.ReadCloser, error) {
	returned, giveBack, err := os.Pipe()
	return &borrowed{file, returned, giveBack}, err
}

func (b *borrowed) Read(buffer []byte) (int, error) {
	if !b.awaitInput() {
		return 0, io.EOF
	}
	return b.file.Read(buffer)
}

// awaitInput reports false once the file has been given back.
func (b *borrowed) awaitInput() (ready bool) {
	withDescriptor(b.returned, func(returned int32) {
		withDescriptor(b.file, func(input int32) {
			events := []unix.PollFd{{Fd: returned, Events: unix.POLLIN}, {Fd: input, Events: unix.POLLIN}}
			for _, err := unix.Poll(events, -1); err == unix.EINTR; {
				_, err = unix.Poll(events, -1)
			}
			ready = events[0].Revents == 0
		})
	})
	return ready
}

// withDescriptor keeps the number from being reused meanwhile. It does nothing if file is closed.
func withDescriptor(file *os.File, use func(int32)) {
	if raw, err := file.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { use(int32(fd)) })
	}
}

func (b *borrowed) Close() error { return errors.Join(b.giveBack.Close(), b.returned.Close()) }
