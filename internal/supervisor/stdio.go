//go:build unix

package supervisor

import (
	"cmp"
	"io"
	"os"
	"sync"

	"golang.org/x/term"

	"github.com/cordon-sandbox/cordon/internal/backend"
	"github.com/cordon-sandbox/cordon/internal/terminal"
	"github.com/cordon-sandbox/cordon/internal/wire"
)

// connect chooses how each standard stream reaches the command. The user's
// terminal is never handed over: the command gets one of its own.
func (p *Process) connect(exec *wire.Exec) error {
	c := p.command
	var files, terminals [3]*os.File
	files[0], _ = c.Stdin.(*os.File)
	files[1], _ = c.Stdout.(*os.File)
	files[2], _ = c.Stderr.(*os.File)
	present := [3]bool{c.Stdin != nil, c.Stdout != nil, c.Stderr != nil}
	passer, canPass := p.sandbox.guest.(backend.FilePasser)
	var passed []*os.File
	// Stdout and Stderr may be one writer.
	var writing sync.Mutex
	for number, file := range files {
		switch {
		case !present[number]:
		case file != nil && term.IsTerminal(int(file.Fd())):
			exec.Stdio[number], terminals[number] = wire.Terminal, file
		case file != nil && canPass:
			exec.Stdio[number], passed = wire.Passed, append(passed, file)
		default:
			exec.Stdio[number] = wire.Relayed
			if err := p.relay(number, &writing); err != nil {
				return err
			}
		}
	}
	if len(passed) > 0 {
		if err := passer.PassFiles(p.id, passed); err != nil {
			return err
		}
	}
	if !exec.HasTerminal() {
		return nil
	}
	return p.relayTerminal(exec, terminals)
}

func (p *Process) openStream(number int) (*wire.Channel, error) {
	return wire.Open(p.sandbox.session, wire.Request{Stream: &wire.Stream{Exec: p.id, Number: number}})
}

func (p *Process) relay(number int, writing *sync.Mutex) error {
	channel, err := p.openStream(number)
	if err != nil {
		return err
	}
	if number == 0 {
		p.inputs = append(p.inputs, func() {
			defer channel.Close()
			// A command need not read all of its input.
			_, _ = io.Copy(channel, p.command.Stdin)
		})
		return nil
	}
	destination := p.command.Stdout
	if number == 2 {
		destination = p.command.Stderr
	}
	p.copyOut(lockedWriter{writing, destination}, channel)
	return nil
}

func (p *Process) copyOut(destination io.Writer, channel *wire.Channel) {
	p.copying.Go(func() {
		defer channel.Close()
		if _, err := io.Copy(destination, channel); err != nil && !p.sandbox.session.IsClosed() {
			p.copyErr.Store(&err)
			_, _ = io.Copy(io.Discard, channel)
		}
	})
}

type lockedWriter struct {
	mu *sync.Mutex
	io.Writer
}

func (w lockedWriter) Write(data []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.Writer.Write(data)
}

func (p *Process) relayTerminal(exec *wire.Exec, terminals [3]*os.File) error {
	channel, err := p.openStream(wire.TerminalStream)
	if err != nil {
		return err
	}
	shared := terminals[0] == nil || terminals[1] == nil
	p.console, err = terminal.Open(cmp.Or(terminals[:]...), cmp.Or(terminals[1], terminals[2], terminals[0]), shared)
	if err != nil {
		return err
	}
	exec.Size, exec.Modes, exec.WatchModes = p.console.Size(), p.console.Modes(), shared
	p.console.Resume()
	p.inputs = append(p.inputs, func() { p.console.ForwardKeys(channel) })
	// A terminal that has hung up is no failure of the command's.
	p.copying.Go(func() {
		_, _ = io.Copy(p.console, channel)
		_, _ = io.Copy(io.Discard, channel)
	})
	return nil
}
