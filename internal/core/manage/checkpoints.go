//go:build unix

package manage

import (
	"context"
	"io"
	"path/filepath"
	"slices"

	"github.com/cordon-sandbox/cordon/internal/core/kept"
	"github.com/cordon-sandbox/cordon/internal/files/checkpoint"
	"github.com/cordon-sandbox/cordon/internal/files/stage"
	"github.com/cordon-sandbox/cordon/internal/files/tree"
)

// Rewinding is what a rewind does, or would do.
type Rewinding struct {
	Target checkpoint.Checkpoint `json:"target"`
	// Undo is the checkpoint of how things were just before. A preview has none.
	Undo    *checkpoint.Checkpoint `json:"undo,omitempty"`
	Changes []RewoundPath          `json:"changes"`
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

func (h *held) checkpoints() checkpoint.Set {
	workspace := h.record.Settings.Workspace
	if h.record.Settings.Stage {
		workspace = h.stage().Tree()
	}
	return checkpoint.Set{
		Dir: h.Home.Checkpoints(), Roots: map[string]string{workspaceRoot: workspace, tempRoot: h.Home.Temp()},
		Quota: h.record.Settings.CheckpointQuota, Progress: h.Progress,
	}
}

// Checkpoint records the workspace and the temp folder, while the sandbox is
// paused, and a virtual machine's memory with them. An empty label takes the next number.
func (s Sandbox) Checkpoint(ctx context.Context, label string) (taken checkpoint.Checkpoint, err error) {
	err = s.managed(ctx, func(h *held) (err error) {
		if h.hasMemory() {
			taken, err = h.takeWithMemory(label)
			return err
		}
		return h.paused(func() (err error) {
			taken, err = h.checkpoints().Take(label)
			return err
		})
	})
	return taken, err
}

// Checkpoints lists the sandbox's checkpoints, oldest first.
func (s Sandbox) Checkpoints(ctx context.Context) (all []checkpoint.Checkpoint, err error) {
	err = s.managed(ctx, func(h *held) (err error) {
		all, err = h.checkpoints().List()
		return err
	})
	return append([]checkpoint.Checkpoint{}, all...), err
}

// PreviewRewind returns what Rewind would do, and changes nothing.
func (s Sandbox) PreviewRewind(ctx context.Context, label string) (preview Rewinding, err error) {
	err = s.managed(ctx, func(h *held) error {
		target, changes, err := h.checkpoints().Preview(label)
		preview = Rewinding{Target: target, Changes: describeRewind(changes)}
		return err
	})
	return preview, err
}

// WriteDiffSince writes how the workspace has changed since a checkpoint, or with
// an empty label the newest, as a unified diff of the paths that show accepts.
func (s Sandbox) WriteDiffSince(ctx context.Context, w io.Writer, label string, show func(path string) bool) error {
	return s.managed(ctx, func(h *held) error {
		set := h.checkpoints()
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
func (s Sandbox) Rewind(ctx context.Context, label string) (done Rewinding, err error) {
	err = s.managed(ctx, func(h *held) error {
		// A mistyped label should not cost the running processes.
		all, err := h.checkpoints().List()
		if known := slices.ContainsFunc(all, func(c checkpoint.Checkpoint) bool { return c.Label == label || label == "" && !c.Automatic }); !known {
			_, _, err = h.checkpoints().Preview(label)
		}
		if err != nil {
			return err
		}
		wasRunning := h.running
		target, undo, changes, err := h.stopAndRewind(label)
		done = Rewinding{Target: target, Undo: &undo, Changes: describeRewind(changes)}
		done.Resumed = target.Memory > 0 && h.resumeAt(target)
		if wasRunning && !h.running {
			if startErr := h.start(kept.Start{}); startErr != nil {
				h.warn("the sandbox stays stopped: " + startErr.Error())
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
