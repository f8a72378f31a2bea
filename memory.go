//go:build unix

package cordon

import (
	"errors"
	"io"
	"os"

	"github.com/cordon-sandbox/cordon/internal/backend"
	"github.com/cordon-sandbox/cordon/internal/checkpoint"
	"github.com/cordon-sandbox/cordon/internal/kept"
	"github.com/cordon-sandbox/cordon/internal/wire"
)

// hasMemory reports whether the sandbox is running, on a backend that can save its processes.
func (s *Sandbox) hasMemory() bool {
	tiers, err := tiersOf(&s.record.Settings.Settings, s.host, s.record.Tier)
	return err == nil && tiers[0].Describe().Capabilities.MemoryRewind && s.home.Running()
}

// takeWithMemory is Take for a sandbox that has memory.
func (s *Sandbox) takeWithMemory(label string) (Checkpoint, error) {
	set := s.checkpoints()
	var line io.Closer = io.NopCloser(nil)
	defer func() { _ = line.Close() }()
	set.SaveMemory = func(file string) error {
		held, err := s.home.RequestSave(kept.Save, file)
		if err == nil {
			line = held
		}
		return err
	}
	return set.Take(label)
}

// stopAndRewind keeps the memory of the processes that it ends in the checkpoint that undoes it.
func (s *Sandbox) stopAndRewind(label string) (target, undo Checkpoint, changes []checkpoint.RootChange, err error) {
	set := s.checkpoints()
	if !s.hasMemory() {
		if err := s.stop(); err != nil {
			return target, undo, nil, err
		}
		return set.Rewind(label)
	}
	set.SaveMemory = func(file string) error {
		line, err := s.home.RequestSave(kept.SaveAndStop, file)
		if err != nil {
			s.warn("undoing this rewind will bring back the files only: " + err.Error())
			return errors.Join(s.stop(), os.Truncate(file, 0))
		}
		if _ = line.Close(); !s.home.AwaitStop(stopWithin) {
			return s.errBusy()
		}
		return nil
	}
	return set.Rewind(label)
}

// resumeAt starts the sandbox with a checkpoint's processes, and reports whether it could.
func (s *Sandbox) resumeAt(target Checkpoint) bool {
	file, err := s.checkpoints().MemoryOf(target.Label)
	if err == nil {
		err = s.start(file)
	}
	if err != nil {
		s.home.AwaitStop(stopWithin)
		s.warn("only the files are back, and the processes are gone: " + err.Error())
	}
	return err == nil
}

// restoreFrom has the keeper's sandbox start from saved memory.
func (k *keeper) restoreFrom(file string, record *kept.Record) error {
	restorer, restores := k.tiers[0].(backend.Restorer)
	if !restores {
		return errors.New("this backend cannot restore memory")
	}
	k.allowed = record
	rules, _, err := k.grants()
	k.tiers, k.opened = []backend.Backend{restorer.Restoring(file, rules)}, make(chan struct{})
	return err
}

// awaitOpen holds back the calls of restored processes, which run before the keeper is ready.
func (k *keeper) awaitOpen() {
	if k.opened != nil {
		<-k.opened
	}
}

// save holds the sandbox as it was saved until the line is closed.
func (k *keeper) save(line io.ReadWriter, hello kept.Hello) error {
	file, err := os.OpenFile(hello.File, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	defer file.Close()
	resume, err := k.sandbox.Pause()
	if err != nil {
		return err
	}
	defer resume()
	finish, err := k.sandbox.Save(file)
	if err != nil {
		return err
	}
	// A client that has gone will not rewind, so its sandbox had better go on.
	heard := wire.Send(line, kept.Done{}) == nil
	_, _ = io.Copy(io.Discard, line)
	finish(hello.Purpose == kept.Save || !heard)
	return nil
}
