//go:build unix

package guest

import (
	"errors"
	"fmt"
	"io"
	"os"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/cordon-sandbox/cordon/internal/proto/wire"
	"github.com/cordon-sandbox/cordon/internal/sys/linux"
)

// streamTable pairs each Stream channel with its command, whichever comes first.
type streamTable struct {
	mu    sync.Mutex
	slots map[wire.Stream]chan *wire.Channel
}

func (t *streamTable) slot(stream wire.Stream) chan *wire.Channel {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.slots == nil {
		t.slots = map[wire.Stream]chan *wire.Channel{}
	}
	if t.slots[stream] == nil {
		t.slots[stream] = make(chan *wire.Channel, 1)
	}
	return t.slots[stream]
}

func (t *streamTable) take(stream wire.Stream) *wire.Channel {
	channel := <-t.slot(stream)
	t.mu.Lock()
	defer t.mu.Unlock()
	delete(t.slots, stream)
	return channel
}

const deviceFlags = unix.O_RDWR | unix.O_NOCTTY | unix.O_CLOEXEC

// stdio is the guest's side of a command's standard streams.
type stdio struct {
	// fds are the command's ends, which the guest holds until it has started.
	fds      [3]int
	terminal *os.File
	// signals is set where the guest sends those of the terminal.
	signals chan unix.Signal
	modes   unix.Termios
	outputs []*os.File
	// twins pair a file that was passed in with the copy that the command reads.
	twins    [][2]int
	draining sync.WaitGroup
}

func (g *guest) connect(exec *wire.Exec) (s *stdio, err error) {
	s = &stdio{fds: [3]int{-1, -1, -1}}
	var passed []int
	terminal := -1
	if exec.HasTerminal() {
		if terminal, err = g.openTerminal(exec, s); err != nil {
			return s, fmt.Errorf("making a terminal: %w", err)
		}
		defer linux.Close(terminal)
	}
	for number, kind := range exec.Stdio {
		switch kind {
		case wire.Terminal:
			s.fds[number], err = unix.FcntlInt(uintptr(terminal), unix.F_DUPFD_CLOEXEC, 0)
		case wire.WithStdout:
			s.fds[number], err = unix.FcntlInt(uintptr(s.fds[1]), unix.F_DUPFD_CLOEXEC, 0)
		case wire.Relayed:
			s.fds[number], err = s.relay(number, g.streams.take(wire.Stream{Exec: exec.ID, Number: number}))
		case wire.Passed:
			if len(passed) == 0 {
				passed, err = g.descriptors.Receive(exec.ID)
			}
			if err == nil {
				s.fds[number], err = g.disarm(passed[0], s)
				passed = passed[1:]
			}
		default:
			s.fds[number], err = g.openDevice("/dev/null", 0)
		}
		if err != nil {
			return s, fmt.Errorf("connecting %s: %w", [...]string{"stdin", "stdout", "stderr"}[number], err)
		}
		g.mediator.NoteStdio(s.fds[number])
	}
	return s, nil
}

// feed returns a pipe that yields all of source.
func feed(source io.ReadCloser) (int, error) {
	ends, err := newPipe()
	if err != nil {
		return -1, err
	}
	go func() {
		pipe := pollable(ends[1])
		_, _ = io.Copy(pipe, source)
		_, _ = pipe.Close(), source.Close()
	}()
	return ends[0], nil
}

func pollable(fd int) *os.File {
	_ = unix.SetNonblock(fd, true)
	return os.NewFile(uintptr(fd), "stream")
}

func (s *stdio) relay(number int, channel *wire.Channel) (int, error) {
	if number == 0 {
		return feed(channel)
	}
	ends, err := newPipe()
	if err != nil {
		return -1, err
	}
	s.forward(pollable(ends[0]), channel)
	return ends[1], nil
}

// forward copies a command's output to channel, until finish has been called
// and nothing more is waiting.
func (s *stdio) forward(output *os.File, channel *wire.Channel) {
	s.outputs = append(s.outputs, output)
	s.draining.Go(func() {
		defer channel.Close()
		_, err := io.Copy(channel, struct{ io.Reader }{output})
		if channel.Session().IsClosed() {
			// In a restored machine the command carries on, with nobody to read it.
			_, _ = io.Copy(io.Discard, struct{ io.Reader }{output})
		}
		if raw, rawErr := output.SyscallConn(); errors.Is(err, os.ErrDeadlineExceeded) && rawErr == nil {
			// A pipe holds at most 1 MiB, and a writer that lives on must not hold the end up.
			buffer := make([]byte, 32<<10)
			for left, size := 1<<20, 1; left > 0 && size > 0; left -= size {
				_ = raw.Control(func(fd uintptr) { size, _ = unix.Read(int(fd), buffer) })
				_, _ = channel.Write(buffer[:max(size, 0)])
			}
		}
	})
}

// release closes the guest's copies of the command's ends.
func (s *stdio) release() { linux.Close(s.fds[:]...) }

// finish forwards what the command has written, and drops all that follows.
func (s *stdio) finish() {
	for _, twin := range s.twins {
		// Whoever reads the file next goes on where the command stopped.
		if offset, err := unix.Seek(twin[1], 0, io.SeekCurrent); err == nil {
			_, _ = unix.Seek(twin[0], offset, io.SeekStart)
		}
		linux.Close(twin[:]...)
	}
	for _, output := range s.outputs {
		_ = output.SetReadDeadline(time.Unix(1, 0))
	}
	s.draining.Wait()
	for _, output := range s.outputs {
		// What the command left running would die of a closed pipe at its next word.
		go func() {
			_ = output.SetReadDeadline(time.Time{})
			_, _ = io.Copy(io.Discard, struct{ io.Reader }{output})
			_ = output.Close()
		}()
	}
}
