//go:build unix

package supervisor

import (
	"os"
	"os/signal"
	"slices"
	"syscall"
	"time"

	"github.com/cordon-sandbox/cordon/internal/ask/terminal"
	"github.com/cordon-sandbox/cordon/internal/proto/wire"
)

// catchSignals collects this process's signals until the command ends.
func (p *Process) catchSignals() <-chan os.Signal {
	signals := make(chan os.Signal, 16)
	for _, caught := range []os.Signal{
		syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGQUIT, syscall.SIGUSR1, syscall.SIGUSR2,
		syscall.SIGTSTP, syscall.SIGCONT, syscall.SIGWINCH,
	} {
		// Under nohup a hang-up must stay ignored.
		if !signal.Ignored(caught) {
			signal.Notify(signals, caught)
		}
	}
	go func() {
		<-p.done
		// Most often the process is about to exit, which this would only delay.
		time.Sleep(time.Millisecond)
		signal.Stop(signals)
	}()
	return signals
}

func (p *Process) forwardSignals(signals <-chan os.Signal) {
	for {
		select {
		case <-p.done:
			return
		case caught := <-signals:
			if number, known := caught.(syscall.Signal); known {
				p.forward(number)
			}
		}
	}
}

func (p *Process) forward(caught syscall.Signal) {
	switch caught {
	case syscall.SIGWINCH:
		p.resize()
	case syscall.SIGCONT:
		p.resume()
	case syscall.SIGTSTP:
		p.Relay(caught)
		// With a terminal, the guest will say whether the command did stop.
		if p.console == nil {
			terminal.Suspend(false)
			p.resume()
		}
	default:
		p.Relay(caught)
	}
}

// Relay passes on a signal that the command's stand-in has caught.
func (p *Process) Relay(caught syscall.Signal) {
	// A terminal sends these to the whole job, and the command has left that.
	toJob := []syscall.Signal{syscall.SIGINT, syscall.SIGQUIT, syscall.SIGHUP, syscall.SIGTSTP, syscall.SIGCONT}
	_ = p.control(wire.Control{Signal: wire.SignalNumber(caught), ToGroup: slices.Contains(toJob, caught)})
}

// suspend follows the command into a stop, and brings it back out.
func (p *Process) suspend() {
	terminal.Suspend(p.console.Release())
	p.resume()
}

func (p *Process) resume() {
	if p.console != nil {
		p.console.Resume()
		p.resize()
	}
	p.Relay(syscall.SIGCONT)
}

func (p *Process) resize() {
	if p.console != nil {
		size := p.console.Size()
		_ = p.control(wire.Control{Resize: &size})
	}
}

// redraw changes the window's size and back, which is all that makes most
// programs draw their whole screen.
func (p *Process) redraw() {
	size := p.console.Size()
	size.Columns--
	_ = p.control(wire.Control{Resize: &size})
	time.Sleep(50 * time.Millisecond)
	p.resize()
}
