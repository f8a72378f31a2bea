//go:build unix

// Package engine holds what the backends that drive another program share:
// finding it, speaking to a guest through it, laying a policy out as mounts,
// and cleaning up after a crash.
package engine

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"time"

	"github.com/cordon-sandbox/cordon/internal/ask/guess"
	"github.com/cordon-sandbox/cordon/internal/base/hint"
	"github.com/cordon-sandbox/cordon/internal/proto/wire"
)

// ReadsAhead is the difference of every backend whose commands get their input by a Link.
const ReadsAhead = "input is read ahead, so what a command leaves of it is lost to the next reader"

// Link is the standard input and output of a program that leads to a guest.
type Link struct {
	in        io.WriteCloser
	out       *os.File
	reader    *bufio.Reader
	cmd       *exec.Cmd
	complaint guess.Tail
	ended     chan struct{}
}

// Failure is an engine that ended before its guest spoke, or a command of its that failed.
type Failure struct {
	Engine string
	// Said is the end of the engine's own message.
	Said string
}

func (f *Failure) Error() string { return f.Engine + ": " + strings.TrimPrefix(f.Said, f.Engine+": ") }

// Mentions reports whether the engine said any of the lower-case phrases.
func (f *Failure) Mentions(phrases ...string) bool {
	said := strings.ToLower(f.Said)
	for _, phrase := range phrases {
		if strings.Contains(said, phrase) {
			return true
		}
	}
	return false
}

// Connect starts cmd, which must lead to a guest, and waits until that speaks.
// log, if set, also takes the engine's standard error.
func Connect(cmd *exec.Cmd, log *os.File, patience time.Duration) (*Link, error) {
	return ConnectAfter(strings.NewReader(""), cmd, log, patience)
}

// ConnectAfter is Connect for a program that has to be given first on its input, such as the guest itself.
func ConnectAfter(first io.Reader, cmd *exec.Cmd, log *os.File, patience time.Duration) (*Link, error) {
	theirIn, in, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	out, theirOut, err := os.Pipe()
	if err != nil {
		return nil, errors.Join(err, theirIn.Close(), in.Close())
	}
	l := &Link{
		in: wire.Gathered(in), out: out, reader: bufio.NewReaderSize(out, 64<<10), cmd: cmd, ended: make(chan struct{}),
	}
	if cmd.Stdin, cmd.Stdout, cmd.Stderr = theirIn, theirOut, &l.complaint; log != nil {
		cmd.Stderr = io.MultiWriter(&l.complaint, log)
	}
	// The terminal's signals are for the command, and reach it by the stream.
	cmd.SysProcAttr, cmd.WaitDelay = &syscall.SysProcAttr{Setsid: true}, time.Second
	err = cmd.Start()
	if _, _ = theirIn.Close(), theirOut.Close(); err != nil {
		return nil, errors.Join(err, in.Close(), out.Close())
	}
	go func() {
		defer close(l.ended)
		_ = cmd.Wait()
	}()
	go func() { _, _ = io.Copy(in, first) }()
	_ = out.SetReadDeadline(time.Now().Add(patience))
	if err = wire.AwaitGreeting(l.reader); err == nil {
		return l, out.SetReadDeadline(time.Time{})
	}
	_ = l.Close()
	l.Wait(time.Second)
	switch said := strings.TrimSpace(l.complaint.String()); {
	case errors.Is(err, wire.ErrOtherVersion):
		return nil, hint.Wrap(err, "install cordon-guest from the same release as cordon")
	case os.IsTimeout(err):
		return nil, &Failure{name(cmd), strings.TrimSpace(fmt.Sprintf("no answer within %v\n%s", patience, said))}
	case said == "":
		return nil, &Failure{name(cmd), cmd.ProcessState.String()}
	default:
		return nil, &Failure{name(cmd), said}
	}
}

func (l *Link) Read(buffer []byte) (int, error)  { return l.reader.Read(buffer) }
func (l *Link) Write(buffer []byte) (int, error) { return l.in.Write(buffer) }

// Close ends the stream, and with it the guest.
func (l *Link) Close() error {
	_, _ = l.in.Close(), l.out.Close()
	return nil
}

// Wait waits for the engine's program, and kills it after grace. It reports
// whether the program ended well.
func (l *Link) Wait(grace time.Duration) bool {
	select {
	case <-l.ended:
	case <-time.After(grace):
		_ = l.cmd.Process.Kill()
		<-l.ended
	}
	return l.cmd.ProcessState.Success()
}
