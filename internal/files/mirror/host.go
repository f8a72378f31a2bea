//go:build unix

package mirror

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/cordon-sandbox/cordon/internal/base/display"
	"github.com/cordon-sandbox/cordon/internal/files/tree"
	"github.com/cordon-sandbox/cordon/internal/proto/wire"
)

// Root is one tree of the host's that the guest has a copy of.
type Root struct {
	// From is where it is on the host, and To in the guest.
	From, To string
	Folder   bool
	// Skip has the paths, relative to it, that are none of its business.
	Skip []string
	// Shows says what goes in. With nil the copy is an empty folder.
	Shows func(tree.Entry) bool
	// Takes says which changes come back. With nil none do, and it is copied once.
	Takes func(tree.Entry) bool
}

// Host is the host's end. Its methods must not be called concurrently.
type Host struct {
	Roots []Root
	// Dial opens the channel for a transfer.
	Dial func(wire.Transfer) (io.ReadWriteCloser, error)
	// Spool is a folder to make and remove, for content on its way back.
	Spool string
	// Commit makes all of the steps or none.
	Commit func([]tree.Step) error

	trees []side
}

// Push sends what has changed on the host, which at first is everything.
func (h *Host) Push() error {
	first := h.trees == nil
	if first {
		h.trees = make([]side, len(h.Roots))
	}
	for i, root := range h.Roots {
		if !first && root.Takes == nil {
			continue
		}
		if err := h.push(root, &h.trees[i], first); err != nil {
			return fmt.Errorf("copying %s into the sandbox: %s", root.To, display.Clean(err.Error()))
		}
	}
	return nil
}

func (h *Host) push(root Root, own *side, first bool) error {
	var changes []tree.Change
	open := func(path string) (*os.File, error) { return tree.Open(root.From, path) }
	info, err := os.Lstat(root.From)
	switch {
	case err != nil || root.Shows == nil:
	case root.Folder:
		shown := func(e tree.Entry) bool { return !skips(root.Skip, e.Path) && root.Shows(e) }
		changes, err = own.changes(root.From, shown)
	default:
		changes = []tree.Change{{New: tree.Entry{Path: itself, Kind: tree.File, Mode: uint32(info.Mode().Perm())}}}
		open = func(string) (*os.File, error) { return tree.Open(filepath.Dir(root.From), info.Name()) }
	}
	if err != nil || len(changes) == 0 && !first {
		return err
	}
	channel, err := h.Dial(wire.Transfer{Path: root.To})
	if err != nil {
		return err
	}
	defer channel.Close()
	sent, err := newStream(channel).send(changes, open)
	if err == nil {
		own.agreed = own.agreed.With(sent)
	}
	return err
}

// Pull takes what has changed in the guest, after a Push. It returns the paths
// inside whose changes were left there, since they may not come back.
func (h *Host) Pull() (left []string, err error) {
	if err := os.MkdirAll(h.Spool, 0o700); err != nil {
		return nil, err
	}
	defer func() { _ = os.RemoveAll(h.Spool) }()
	in := intake{spool: h.Spool, content: MaxReturned, names: maxNames}
	var steps []tree.Step
	// The guest counts its changes as taken only when it is told so.
	var waiting []stream
	for i, root := range h.Roots {
		if root.Takes == nil {
			continue
		}
		channel, err := h.Dial(wire.Transfer{Path: root.To, Skip: root.Skip, Out: true})
		if err != nil {
			return nil, err
		}
		defer channel.Close()
		s, own := newStream(channel), &h.trees[i]
		received, err := in.receive(s)
		if err == nil && len(received) > 0 {
			own.scanned, err = tree.Scan(root.From, own.scanned, nil, nil)
		}
		if err != nil {
			go func() { _, _ = io.Copy(io.Discard, io.LimitReader(channel, MaxReturned)) }()
			if errors.Is(err, ErrTooMuch) {
				return nil, ErrTooMuch
			}
			return nil, fmt.Errorf("%s: %s", root.To, display.Clean(err.Error()))
		}
		takes := func(e tree.Entry) bool { return !skips(root.Skip, e.Path) && root.Takes(e) }
		changes, refused := admit(received, own.scanned, takes)
		for _, path := range refused {
			left = append(left, filepath.Join(root.To, path))
		}
		steps = append(steps, tree.Step{Root: root.From, Changes: changes, Content: in.open})
		waiting = append(waiting, s)
	}
	if err := h.Commit(steps); err != nil {
		return nil, err
	}
	for i, root := range h.Roots {
		if root.Takes != nil {
			h.trees[i].agreed = h.trees[i].agreed.With(outcomes(steps[0].Changes))
			_ = waiting[0].end(nil)
			steps, waiting = steps[1:], waiting[1:]
		}
	}
	return left, nil
}

func outcomes(changes []tree.Change) []tree.Entry {
	entries := make([]tree.Entry, len(changes))
	for i, change := range changes {
		entries[i] = change.New
	}
	return entries
}
