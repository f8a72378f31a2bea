//go:build unix

package cordon

import (
	"errors"
	"io"
	"path/filepath"
	"slices"

	"github.com/cordon-sandbox/cordon/internal/core/kept"
	"github.com/cordon-sandbox/cordon/internal/files/checkpoint"
	"github.com/cordon-sandbox/cordon/internal/files/stage"
	"github.com/cordon-sandbox/cordon/internal/files/tree"
)

// Checkpoint is a moment that a sandbox's workspace and temp folder can go back to.
type Checkpoint = checkpoint.Checkpoint

// Rewinding is what a rewind does, or would do.
type Rewinding struct {
	Target Checkpoint `json:"target"`
	// Undo is the checkpoint of how things were just before. A preview has none.
	Undo    *Checkpoint   `json:"undo,omitempty"`
	Changes []RewoundPath `json:"changes"`
	// Resumed says that the checkpoint's processes are running again.
	Resumed bool `json:"resumed,omitempty"`
}

// RewoundPath is one path that a rewind changes.
type RewoundPath struct {
	// Action is "restore", "remove" or "revert".
	Action string `json:"action"`
	// Path is relative to the workspace, or starts with $TMPDIR.
	Path string `json:"path"`
}

const workspaceRoot, tempRoot = "workspace", "tmp"

func (s *Sandbox) checkpoints() checkpoint.Set {
	workspace := s.record.Settings.Workspace
	if s.record.Settings.Stage {
		workspace = s.stage().Tree()
	}
	return checkpoint.Set{
		Dir: s.home.Checkpoints(), Roots: map[string]string{workspaceRoot: workspace, tempRoot: s.home.Temp()},
		Quota: s.record.Settings.CheckpointQuota, Progress: s.Progress,
	}
}

// paused runs work while no process of the sandbox does.
func (s *Sandbox) paused(work func() error) error {
	if !s.home.Running() {
		return work()
	}
	line, err := s.home.Request(kept.Pause)
	if err != nil {
		if s.home.AwaitStop(0) {
			return work()
		}
		return errors.Join(s.errBusy(), err)
	}
	defer line.Close()
	return work()
}

// Checkpoint records the workspace and the temp folder, while the sandbox is
// paused, and a virtual machine's memory with them. An empty label takes the next number.
func (s *Sandbox) Checkpoint(label string) (taken Checkpoint, err error) {
	err = s.managed(func() (err error) {
		if s.hasMemory() {
			taken, err = s.takeWithMemory(label)
			return err
		}
		return s.paused(func() (err error) {
			taken, err = s.checkpoints().Take(label)
			return err
		})
	})
	return taken, err
}

// Checkpoints lists the sandbox's checkpoints, oldest first.
func (s *Sandbox) Checkpoints() (all []Checkpoint, err error) {
	err = s.managed(func() (err error) {
		all, err = s.checkpoints().List()
		return err
	})
	return append([]Checkpoint{}, all...), err
}

// PreviewRewind returns what Rewind would do, and changes nothing.
func (s *Sandbox) PreviewRewind(label string) (preview Rewinding, err error) {
	err = s.managed(func() error {
		target, changes, err := s.checkpoints().Preview(label)
		preview = Rewinding{Target: target, Changes: describeRewind(changes)}
		return err
	})
	return preview, err
}

// WriteDiffSince writes how the workspace has changed since a checkpoint, or with
// an empty label the newest, as a unified diff of the paths that show accepts.
func (s *Sandbox) WriteDiffSince(w io.Writer, label string, show func(path string) bool) error {
	return s.managed(func() error {
		set := s.checkpoints()
		_, changes, err := set.Preview(label)
		if err != nil {
			return err
		}
		var earlier []tree.Entry
		for _, change := range changes {
			if change.Root == workspaceRoot && show(change.Path) {
				earlier = append(earlier, change.New)
			}
		}
		store, err := set.Store()
		if err != nil {
			return err
		}
		return stage.WriteDiffFrom(w, set.Roots[workspaceRoot], earlier, store.Content)
	})
}

// Rewind takes the workspace and the temp folder back to a checkpoint, or with
// an empty label to the newest. It takes one first, so that it can be undone.
// The sandbox's processes are ended, and it starts again with none, or with
// those of a checkpoint that has memory.
func (s *Sandbox) Rewind(label string) (done Rewinding, err error) {
	err = s.managed(func() error {
		// A mistyped label should not cost the running processes.
		all, err := s.checkpoints().List()
		if known := slices.ContainsFunc(all, func(c Checkpoint) bool { return c.Label == label || label == "" && !c.Automatic }); !known {
			_, _, err = s.checkpoints().Preview(label)
		}
		if err != nil {
			return err
		}
		wasRunning := s.home.Running()
		target, undo, changes, err := s.stopAndRewind(label)
		done = Rewinding{Target: target, Undo: &undo, Changes: describeRewind(changes)}
		if done.Resumed = target.Memory > 0 && s.resumeAt(target); wasRunning && !s.home.Running() {
			if startErr := s.start(); startErr != nil {
				s.warn("the sandbox stays stopped: " + startErr.Error())
			}
		}
		return err
	})
	return done, err
}

func describeRewind(changes []checkpoint.RootChange) []RewoundPath {
	described := make([]RewoundPath, len(changes))
	for i, change := range changes {
		described[i] = RewoundPath{"revert", change.Path}
		if change.Old.Kind == tree.Absent {
			described[i].Action = "restore"
		} else if change.New.Kind == tree.Absent {
			described[i].Action = "remove"
		}
		if change.Root == tempRoot {
			described[i].Path = filepath.Join("$TMPDIR", change.Path)
		}
	}
	return described
}
