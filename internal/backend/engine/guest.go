//go:build unix

package engine

import (
	"io"

	"github.com/cordon-sandbox/cordon/internal/proto/backend"
	"github.com/cordon-sandbox/cordon/internal/proto/wire"
)

// Running is a guest that an engine has started.
type Running struct {
	Stream io.ReadWriteCloser
	// End is called once Stream is closed, and returns when nothing is left.
	End func() error
	// Emptied, if set, is called before End if the guest has reported the end of its last command.
	Emptied func()
}

// Deferred returns a guest that launch starts once the policy is known. launch
// also adds the backend's part to the set-up.
func Deferred(launch func(*wire.Setup) (Running, error)) backend.Guest {
	return &deferred{launch: launch, running: Running{Stream: unstarted{}, End: func() error { return nil }}}
}

type deferred struct {
	launch  func(*wire.Setup) (Running, error)
	running Running
}

func (d *deferred) Complete(setup *wire.Setup) error {
	running, err := d.launch(setup)
	if err == nil {
		d.running = running
	}
	return err
}

func (d *deferred) Stream() io.ReadWriteCloser { return d.running.Stream }
func (d *deferred) Wait() error                { return d.running.End() }
func (*deferred) LimitHit() string             { return "" }

func (d *deferred) Emptied() bool {
	if d.running.Emptied != nil {
		d.running.Emptied()
	}
	return false
}

type unstarted struct{}

func (unstarted) Read([]byte) (int, error)  { return 0, io.EOF }
func (unstarted) Write([]byte) (int, error) { return 0, io.ErrClosedPipe }
func (unstarted) Close() error              { return nil }
