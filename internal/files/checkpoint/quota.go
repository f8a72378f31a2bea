//go:build unix

package checkpoint

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/cordon-sandbox/cordon/internal/files/tree"
)

func (s Set) quota() int64 { return cmp.Or(s.Quota, DefaultQuota) }

// usage is what some checkpoints take up together.
type usage struct {
	store   *tree.Store
	content map[[32]byte]struct{}
	bytes   int64
}

func newUsage(store *tree.Store) *usage {
	return &usage{store: store, content: map[[32]byte]struct{}{}}
}

// ownBytes is what r shares with no other checkpoint.
func (s Set) ownBytes(r record) int64 {
	total := r.Memory
	for _, name := range r.Roots {
		if info, err := os.Stat(s.manifestFile(r.ID, name)); err == nil {
			total += info.Size()
		}
	}
	return total
}

// include adds r to u, unless that would take u past limit.
func (s Set) include(u *usage, r record, limit int64) (fits bool, err error) {
	loaded, err := s.load(r)
	// A damaged checkpoint cannot be restored, so it keeps no content alive.
	if err != nil && !errors.Is(err, tree.ErrDamaged) && !errors.Is(err, fs.ErrNotExist) {
		return false, err
	}
	return u.add(loaded, s.ownBytes(r), limit), nil
}

func (u *usage) add(files snapshot, own, limit int64) (fits bool) {
	var added [][32]byte
	total := u.bytes + own
	for _, m := range files {
		for i := range m.Entries {
			if e := &m.Entries[i]; e.Kind == tree.File && !u.has(e.Hash) {
				u.content[e.Hash], added, total = struct{}{}, append(added, e.Hash), total+u.store.Weight(*e)
			}
		}
	}
	if total > limit {
		for _, hash := range added {
			delete(u.content, hash)
		}
		return false
	}
	u.bytes = total
	return true
}

func (u *usage) has(hash [32]byte) bool {
	_, found := u.content[hash]
	return found
}

// wouldFit returns ErrLimit if trim would, were now the newest checkpoint.
func (s Set) wouldFit(x *index, now snapshot, target int, store *tree.Store) error {
	var own int64
	for _, m := range now {
		own += m.SavedSize()
	}
	if x.Used+store.Added()+own <= s.quota() {
		return nil
	}
	u := newUsage(store)
	if !u.add(now, own, s.quota()) {
		return tree.ErrLimit
	}
	return s.includeNeeded(u, x, func(r record) bool { return r.ID == target })
}

func (s Set) includeNeeded(u *usage, x *index, needed func(record) bool) error {
	for _, r := range x.Records {
		if !needed(r) {
			continue
		}
		if fits, err := s.include(u, r, s.quota()); !fits {
			return cmp.Or(err, tree.ErrLimit)
		}
	}
	return nil
}

// trim drops records from x, but neither the newest nor target, and returns their labels. Numbered
// ones go first, from the oldest, until a tenth of the quota is free: trim reads every manifest that
// stays, so it should run seldom. A named one goes only if it does not fit beside newer named ones.
func (s Set) trim(x *index, target int, store *tree.Store) (kept *usage, dropped []string, err error) {
	kept = newUsage(store)
	newest := x.Records[len(x.Records)-1].ID
	stays := map[int]bool{newest: true, target: true}
	if err := s.includeNeeded(kept, x, func(r record) bool { return stays[r.ID] }); err != nil {
		return nil, nil, err
	}
	full, done := false, 0
	for _, named := range []bool{true, false} {
		for _, r := range slices.Backward(x.Records) {
			if stays[r.ID] || r.named() != named || full && !named {
				continue
			}
			limit := s.quota()
			if !named {
				limit -= limit / 10
			}
			if stays[r.ID], err = s.include(kept, r, limit); err != nil {
				return nil, nil, err
			}
			full, done = full || !stays[r.ID], done+1
			if s.Progress != nil {
				s.Progress(done, len(x.Records))
			}
		}
	}
	for _, r := range x.Records {
		if !stays[r.ID] {
			dropped = append(dropped, r.Label)
		}
	}
	x.Records, x.Used = slices.DeleteFunc(x.Records, func(r record) bool { return !stays[r.ID] }), kept.bytes
	return kept, dropped, nil
}

// collect deletes the manifests that x does not name, and content outside kept.
func (s Set) collect(x *index, kept *usage) error {
	named := map[string]bool{}
	for _, r := range x.Records {
		named[s.memoryFile(r.ID)] = r.Memory > 0
		for _, root := range r.Roots {
			named[s.manifestFile(r.ID, root)] = true
		}
	}
	if err := removeFrom(s.manifestDir(), func(file string) bool { return !named[file] }); err != nil {
		return err
	}
	return kept.store.Collect(kept.has)
}

func removeFrom(dir string, unwanted func(file string) bool) error {
	entries, err := os.ReadDir(dir)
	for _, entry := range entries {
		if file := filepath.Join(dir, entry.Name()); unwanted(file) {
			err = errors.Join(err, os.Remove(file))
		}
	}
	return err
}
