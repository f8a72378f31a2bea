//go:build unix

package tree

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"
)

// ErrChanged means that a path is no longer what a Change says it was.
var ErrChanged = errors.New("has changed in the meantime")

func changed(root, path string) error {
	return fmt.Errorf("%q %w", filepath.Join(root, path), ErrChanged)
}

// inspect returns what is at path now. A file has a hash only if its content is that of want.
func (p *part) inspect(path string, want Entry) (Entry, error) {
	var st unix.Stat_t
	err := p.stat(path, &st)
	if gone(err) {
		return Entry{Path: path}, nil
	}
	e := describe(path, &st)
	switch {
	case err != nil:
	case e.Kind == Link:
		err = p.at(path, func(dir int, name string) (err error) {
			e.Link, err = readLink(dir, name)
			return err
		})
	case e.Kind != File || want.Kind != File || e.Size != want.Size:
	case want.stamp.vouchesFor(e.stamp):
		e.Hash = want.Hash
	default:
		var file *os.File
		if file, err = p.file(path, &st); err == nil {
			var alike bool
			if alike, err = hasContent(file, want); alike {
				e.Hash = want.Hash
			}
			file.Close()
		}
	}
	return e, failure("read", p.root, path, err)
}

// check makes sure that every path is as its change expects. A folder that holds
// a socket, FIFO or device cannot be removed, so that change is dropped.
func (p *part) check() error {
	staying := map[string]bool{}
	for _, c := range slices.Backward(p.changes) {
		now, err := p.inspect(c.Path, c.Old)
		if err != nil {
			return err
		}
		if now.Kind == special {
			return fmt.Errorf("%w: it is a socket, FIFO or device", changed(p.root, c.Path))
		}
		if !now.Same(c.Old) {
			return changed(p.root, c.Path)
		}
		above, _ := split(c.Path)
		if _, listed := p.find(above); !listed && c.New.Kind != Absent {
			if _, err := p.folder(above); gone(err) {
				return changed(p.root, above)
			}
		}
		if c.removesFolder() {
			if staying[c.Path], err = p.holdsSpecial(c.Path, staying); err != nil {
				return err
			}
			if staying[c.Path] && c.New.Kind != Absent {
				return fmt.Errorf("%w: it holds a socket, FIFO or device", changed(p.root, c.Path))
			}
		}
	}
	p.changes = slices.DeleteFunc(p.changes, func(c Change) bool { return staying[c.Path] })
	return nil
}

// holdsSpecial looks at what would be left in a folder, and fails if that is somebody's work.
func (p *part) holdsSpecial(path string, staying map[string]bool) (holds bool, err error) {
	dir, err := p.folder(path)
	var names []string
	if err == nil {
		names, err = list(dir)
	}
	for _, name := range names {
		inside := join(path, name)
		if _, listed := p.find(inside); listed {
			holds = holds || staying[inside]
			continue
		}
		var st unix.Stat_t
		if statAt(dir, name, &st) != nil || describe(inside, &st).Kind != special {
			return false, changed(p.root, inside)
		}
		holds = true
	}
	return holds, failure("list", p.root, path, err)
}

// findLocked notes the folders on the way to each change that we own but cannot write.
func (p *part) findLocked() {
	needed := map[string]bool{}
	for _, c := range p.changes {
		path := c.Path
		if !c.removesFolder() {
			path, _ = split(path)
		}
		for ; !needed[path]; path, _ = split(path) {
			needed[path] = true
		}
	}
	for _, path := range slices.SortedFunc(maps.Keys(needed), Order) {
		var st unix.Stat_t
		if p.stat(path, &st) == nil && st.Mode&unix.S_IFMT == unix.S_IFDIR && lacks(&st, 0o700) {
			p.unlocked = append(p.unlocked, Entry{Path: path, Kind: Folder, Mode: permissions(&st)})
		}
	}
}

// unlock ignores failure: if the folder has to be written, that fails and names the file.
func (p *part) unlock() {
	for _, e := range p.unlocked {
		_ = p.at(e.Path, func(dir int, name string) error {
			var st unix.Stat_t
			if err := statAt(dir, name, &st); err != nil || st.Mode&unix.S_IFMT != unix.S_IFDIR {
				return err
			}
			return chmodAt(dir, name, e.Mode|0o700)
		})
	}
}
