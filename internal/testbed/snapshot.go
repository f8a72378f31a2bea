//go:build unix

package testbed

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
)

// A Snapshot describes each file of a tree by its path. Times are included, so
// a placeholder that came and went still shows on its folder.
type Snapshot map[string]string

// Snapshot records a file or a tree as the host sees it. It is empty for an absent one.
func (f *Fixture) Snapshot(name string) Snapshot {
	f.t.Helper()
	snapshot := Snapshot{}
	if !f.Exists(name) {
		return snapshot
	}
	Check(f.t, filepath.WalkDir(f.Path(name), func(path string, entry fs.DirEntry, err error) error {
		if err == nil {
			snapshot[path], err = describe(path, entry)
		}
		if errors.Is(err, fs.ErrPermission) {
			snapshot[path] = "unreadable"
			return nil
		}
		return err
	}))
	return snapshot
}

func describe(path string, entry fs.DirEntry) (string, error) {
	info, err := entry.Info()
	if err != nil {
		return "", err
	}
	var content []byte
	switch info.Mode().Type() {
	case 0:
		content, err = os.ReadFile(path)
	case fs.ModeSymlink:
		var target string
		target, err = os.Readlink(path)
		content = []byte(target)
	}
	return fmt.Sprintf("%v %d %x", info.Mode(), info.ModTime().UnixNano(), sha256.Sum256(content)), err
}

// Diff lists what was added, removed or changed between s and later.
func (s Snapshot) Diff(later Snapshot) []string {
	var changes []string
	for path, was := range s {
		if now, exists := later[path]; !exists {
			changes = append(changes, "removed "+path)
		} else if now != was {
			changes = append(changes, "changed "+path)
		}
	}
	for path := range later {
		if _, existed := s[path]; !existed {
			changes = append(changes, "added "+path)
		}
	}
	slices.Sort(changes)
	return changes
}

// WantSame requires that a tree is as it was in the snapshot.
func (f *Fixture) WantSame(name string, before Snapshot) {
	f.t.Helper()
	if changes := before.Diff(f.Snapshot(name)); len(changes) > 0 {
		f.t.Fatalf("%s is not as it was: %q", name, changes[:min(len(changes), 10)])
	}
}
