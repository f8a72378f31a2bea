//go:build unix

package checkpoint

import (
	"errors"
	"fmt"
	"os"
	"strconv"
	"syscall"
	"time"

	"github.com/cordon-sandbox/cordon/internal/base/hint"
	"github.com/cordon-sandbox/cordon/internal/base/paths"
	"github.com/cordon-sandbox/cordon/internal/base/state"
	"github.com/cordon-sandbox/cordon/internal/files/tree"
)

// Take saves the state of the roots. An empty label picks the next number.
func (s Set) Take(label string) (Checkpoint, error) {
	x, err := s.open()
	if err != nil {
		return Checkpoint{}, err
	}
	if label, err = x.newLabel(label); err != nil {
		return Checkpoint{}, err
	}
	return s.take(x, request{label: label, previous: s.latest(x)})
}

// open makes the Set ready to be changed.
func (s Set) open() (*index, error) {
	for name, root := range s.Roots {
		if !safeLabel(name) {
			return nil, fmt.Errorf("%q cannot name a root", name)
		}
		if paths.Within(paths.Real(s.Dir), paths.Real(root)) {
			return nil, hint.Wrap(fmt.Errorf("cannot keep checkpoints of %s inside it", root), "point XDG_STATE_HOME at a folder outside it")
		}
	}
	if _, err := s.Recover(); err != nil {
		return nil, err
	}
	return s.loadIndex()
}

type request struct {
	label    string
	previous snapshot
	// target is the ID of the checkpoint that a rewind is going to, or zero.
	target int
	// scanned, if set, can refuse the checkpoint before it is recorded.
	scanned func(snapshot, *tree.Store) error
}

// take records a checkpoint, or leaves nothing of it.
func (s Set) take(x *index, q request) (Checkpoint, error) {
	if err := state.MakeDir(s.manifestDir()); err != nil {
		return Checkpoint{}, err
	}
	r := record{Checkpoint{Label: q.label, Created: time.Now().UTC(), Automatic: q.target != 0}, x.nextID(), s.names()}
	err := os.WriteFile(s.markerFile(), []byte(strconv.Itoa(r.ID)), 0o600)
	if err == nil {
		err = s.record(x, &r, q)
	}
	if err != nil {
		// If this fails too, the marker stays and Recover tries again.
		_ = s.sweep()
		return Checkpoint{}, s.explain(err)
	}
	return r.Checkpoint, os.Remove(s.markerFile())
}

func (s Set) record(x *index, r *record, q request) error {
	store, err := tree.OpenStore(s.storeDir())
	if err != nil {
		return err
	}
	if err := s.saveMemory(r); err != nil {
		return err
	}
	store.Limit = s.quota()
	now, err := s.scan(q.previous, store)
	if err == nil && q.scanned != nil {
		err = q.scanned(now, store)
	}
	if err != nil {
		return err
	}
	for name, m := range now {
		if err := m.Save(s.manifestFile(r.ID, name)); err != nil {
			return err
		}
		for i := range m.Entries {
			if e := &m.Entries[i]; e.Kind == tree.File {
				r.Files++
				r.Bytes += e.Size
			}
		}
	}
	x.Records = append(x.Records, *r)
	if x.Used += store.Added() + s.ownBytes(*r); x.Used <= s.quota() {
		return s.saveIndex(x)
	}
	kept, err := s.trim(x, q.target)
	if errors.Is(err, tree.ErrLimit) && r.Automatic && r.Memory > 0 {
		// A rewind is not refused for the sake of the processes that it ends.
		r.Memory, x.Records[len(x.Records)-1].Memory = 0, 0
		kept, err = s.trim(x, q.target)
	}
	if err != nil {
		return err
	}
	if err := s.saveIndex(x); err != nil {
		return err
	}
	return s.collect(x, kept)
}

func (s Set) explain(err error) error {
	switch {
	case errors.Is(err, tree.ErrLimit) && s.SaveMemory != nil:
		return hint.Wrap(fmt.Errorf("the files and the memory do not fit in this sandbox's quota of %s for checkpoints: %w", size(s.quota()), tree.ErrLimit),
			"raise the quota, or stop the sandbox to save its files only")
	case errors.Is(err, tree.ErrLimit):
		return hint.Wrap(fmt.Errorf("the files do not fit in this sandbox's quota of %s for checkpoints: %w", size(s.quota()), tree.ErrLimit),
			"delete large files from the workspace or the sandbox's /tmp, or raise the quota")
	case errors.Is(err, syscall.ENOSPC), errors.Is(err, syscall.EDQUOT):
		return hint.Wrap(err, "free some disk space and try again")
	}
	return err
}

func size(bytes int64) string {
	value, unit := float64(bytes), "bytes"
	for _, larger := range []string{"KiB", "MiB", "GiB", "TiB"} {
		if value >= 1024 {
			value, unit = value/1024, larger
		}
	}
	return fmt.Sprintf("%.4g %s", value, unit)
}
