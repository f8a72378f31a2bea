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
	content map[[32]byte]struct{}
	bytes   int64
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
	if u.content == nil {
		u.content = map[[32]byte]struct{}{}
	}
	var added [][32]byte
	total := u.bytes + s.ownBytes(r)
	for _, m := range loaded {
		for i := range m.Entries {
			if e := &m.Entries[i]; e.Kind == tree.File && !u.has(e.Hash) {
				u.content[e.Hash], added, total = struct{}{}, append(added, e.Hash), total+e.Size
			}
		}
	}
	if total > limit {
		for _, hash := range added {
			delete(u.content, hash)
		}
		return false, nil
	}
	u.bytes = total
	return true, nil
}

func (u *usage) has(hash [32]byte) bool {
	_, found := u.content[hash]
	return found
}

// trim drops the oldest records from x, but neither the newest nor target. It
// reads every manifest that stays, so it frees a tenth of the quota to run seldom.
func (s Set) trim(x *index, target int) (*usage, error) {
	var u usage
	newest := x.Records[len(x.Records)-1].ID
	needed := func(r record) bool { return r.ID == newest || r.ID == target }
	for _, r := range x.Records {
		if !needed(r) {
			continue
		}
		if fits, err := s.include(&u, r, s.quota()); !fits {
			return nil, cmp.Or(err, tree.ErrLimit)
		}
	}
	for i, r := range slices.Backward(x.Records) {
		if s.Progress != nil {
			s.Progress(len(x.Records)-i, len(x.Records))
		}
		if needed(r) {
			continue
		}
		if fits, err := s.include(&u, r, s.quota()-s.quota()/10); err != nil {
			return nil, err
		} else if !fits {
			x.Records = slices.DeleteFunc(x.Records, func(old record) bool { return old.ID <= r.ID && !needed(old) })
			break
		}
	}
	x.Used = u.bytes
	return &u, nil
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
	store, err := tree.OpenStore(s.storeDir())
	if err != nil {
		return err
	}
	return store.Collect(kept.has)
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
