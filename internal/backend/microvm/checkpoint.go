//go:build unix

package microvm

import (
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/cordon-sandbox/cordon/internal/backend/microvm/qemu"
	"github.com/cordon-sandbox/cordon/internal/proto/backend"
	"github.com/cordon-sandbox/cordon/internal/proto/link"
	"github.com/cordon-sandbox/cordon/internal/proto/wire"
)

// format changes with whatever the guest inside a saved state speaks.
const format = "cordon machine " + link.Version + ", " + wire.Greeting

// header starts a checkpoint's saved state. QEMU's own follows it.
type header struct {
	Format    string
	Machine   qemu.Machine
	Processor string
	// Shares holds the open files of each mount.
	Shares [2][]byte
}

// Save implements backend.Saver.
func (g *guest) Save(file *os.File) (finish func(carryOn bool), err error) {
	g.saving.Lock()
	hung := time.AfterFunc(patience, func() { _ = g.port.Close() })
	// The machine must still take the replies that Hold waits for.
	release := g.Hold()
	speak := g.port.Hush()
	hung.Stop()
	finish = func(carryOn bool) {
		if !carryOn || g.process.Continue() != nil || g.port.Ask(link.Thaw, link.Awake, patience) != nil {
			_ = g.port.Close()
		}
		speak()
		release()
		g.saving.Unlock()
	}
	h := header{Format: format, Machine: g.header.Machine, Processor: qemu.Processor()}
	err = g.port.Ask(link.Freeze, link.Frozen, patience)
	for i, lane := range shareLanes() {
		if err == nil {
			h.Shares[i], err = g.Server.Save(g.port.Lane(lane))
		}
	}
	if err == nil {
		err = wire.Send(file, h)
	}
	if err == nil {
		err = g.process.Save(file)
	}
	if err != nil {
		finish(true)
		return nil, fmt.Errorf("saving the virtual machine: %w", err)
	}
	return finish, nil
}

func (g *guest) restoreCheckpoint(options backend.Options) error {
	file, err := os.Open(g.saved)
	if err != nil {
		return err
	}
	defer file.Close()
	const largestHeader = 256 << 20
	h, err := wire.Receive[header](file, largestHeader)
	h.Machine.Program = g.header.Machine.Program
	switch {
	case err != nil || h.Format != format:
		return errors.New("the saved state is damaged, or from another version of Cordon")
	case h.Machine != g.header.Machine || h.Processor != qemu.Processor():
		return errors.New("the state was saved with another processor or accelerator")
	}
	g.header = h
	return g.restore(file, options)
}
