//go:build unix

package cordon

import (
	"errors"
	"io"
	"os"

	"github.com/cordon-sandbox/cordon/internal/core/kept"
	"github.com/cordon-sandbox/cordon/internal/files/checkpoint"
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
