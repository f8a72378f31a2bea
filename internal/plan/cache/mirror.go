package cache

import (
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"
)

// maxDepth is deeper than any cache, and bounds the walk of what a sandbox built.
const maxDepth = 64

// mirror brings one private cache up to date with the host's.
type mirror struct {
	hostDir, privateDir string
	top                 *os.Root // privateDir, open
	treat               func(path []string, isDir bool) treatment
}

// folder mirrors one folder, at path from the top. host is nil if the host has none.
func (m mirror) folder(host, private *os.Root, path []string) error {
	if len(path) > maxDepth {
		return nil
	}
	present, err := list(private)
	if err != nil {
		return err
	}
	var offered map[string]fs.FileMode
	if host != nil {
		offered, _ = list(host) // what the host cannot read, it does not offer
	}

	wasEmpty := len(present) == 0
	for name, kind := range present {
		child := append(slices.Clip(path), name)
		_, onHost := offered[name]
		switch {
		case m.obsolete(private, child, kind, onHost):
			delete(present, name)
			err = private.Remove(name)
		case kind.IsDir() && !onHost && m.treat(child, true) == copied:
			err = m.enter(nil, private, child)
			if _, statErr := private.Lstat(name); statErr != nil {
				delete(present, name)
			}
		}
		if err = ignore(err, fs.ErrNotExist); err != nil {
			return err
		}
	}
	if host == nil && !wasEmpty && len(present) == 0 && len(path) > 0 {
		// uv would take an emptied folder for an empty package.
		_ = m.top.Remove(filepath.Join(path...)) // fails if the sandbox has filled it since
	}

	// In this order each cache's contents come before the index that names them.
	for _, name := range slices.Sorted(maps.Keys(offered)) {
		kind := offered[name]
		presentKind, exists := present[name]
		if exists && presentKind != kind {
			continue
		}
		// Both sides are in use, so entries may come and go under our hands.
		err := m.entry(host, private, append(slices.Clip(path), name), kind, exists)
		if err := ignore(err, fs.ErrNotExist, fs.ErrExist); err != nil {
			return err
		}
	}
	return nil
}

// obsolete reports whether a private entry is a leftover of an earlier seeding.
func (m mirror) obsolete(private *os.Root, path []string, kind fs.FileMode, onHost bool) bool {
	name := path[len(path)-1]
	switch {
	case kind.IsDir() || onHost:
		return false
	case strings.HasPrefix(name, stampPrefix):
		return true
	case strings.HasPrefix(name, tempPrefix):
		return abandoned(name)
	case kind.IsRegular() && m.treat(path, false) == copied:
		info, err := private.Lstat(name)
		return err == nil && untouchedCopy(info)
	case kind == fs.ModeSymlink:
		target, err := private.Readlink(name)
		if err != nil {
			return false
		}
		if !filepath.IsAbs(target) {
			target = filepath.Join(m.privateDir, filepath.Join(path[:len(path)-1]...), target)
		}
		// Looking outside the two caches would tell the sandbox which hidden files exist.
		target = filepath.Clean(target)
		if strings.HasPrefix(target, m.hostDir+"/") {
			_, err = os.Lstat(target)
		} else if inside, ok := strings.CutPrefix(target, m.privateDir+"/"); ok {
			_, err = m.top.Lstat(inside)
		}
		return errors.Is(err, fs.ErrNotExist)
	}
	return false
}

// entry mirrors one entry of the host. If it exists already, it is of the same kind.
func (m mirror) entry(host, private *os.Root, path []string, kind fs.FileMode, exists bool) error {
	name := path[len(path)-1]
	original := filepath.Join(m.hostDir, filepath.Join(path...))
	switch how := m.treat(path, kind.IsDir()); {
	case how == skipped:
	case how == copied && kind.IsRegular():
		return copyFile(host, private, name, exists)
	case how == copied && kind.IsDir():
		if !exists {
			if err := ignore(private.Mkdir(name, 0o700), fs.ErrExist); err != nil {
				return err
			}
		}
		return m.enter(host, private, path)
	case how == borrowed && kind.IsDir():
		return borrowObjects(private, name, original)
	case exists:
	case how == linked:
		return private.Symlink(original, name)
	case kind == fs.ModeSymlink:
		target, err := host.Readlink(name)
		if err != nil {
			return err
		}
		return private.Symlink(target, name)
	}
	return nil
}

func (m mirror) enter(host, private *os.Root, path []string) error {
	name := path[len(path)-1]
	privateChild, err := openFolder(private, name)
	if err != nil {
		return err
	}
	defer func() { _ = privateChild.Close() }()
	var hostChild *os.Root
	if host != nil {
		if hostChild, err = openFolder(host, name); err == nil {
			defer func() { _ = hostChild.Close() }()
		}
	}
	return m.folder(hostChild, privateChild, path)
}

// borrowObjects shares a repository's objects. Git refuses to clone from links.
func borrowObjects(private *os.Root, name, original string) error {
	for _, folder := range []string{"pack", "info"} {
		if err := private.MkdirAll(filepath.Join(name, folder), 0o700); err != nil {
			return err
		}
	}
	alternates := filepath.Join(name, "info", "alternates")
	return place(private, alternates, strings.NewReader(original+"\n"), time.Now(), false)
}

func copyFile(host, private *os.Root, name string, exists bool) error {
	if exists {
		present, err := private.Lstat(name)
		if err != nil || !untouchedCopy(present) {
			return err
		}
		original, err := host.Lstat(name)
		if err != nil || sameVersion(present, original) && present.Size() == original.Size() {
			return err
		}
	}
	source, err := host.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return ignore(err, fs.ErrPermission)
	}
	defer func() { _ = source.Close() }()
	original, err := source.Stat()
	if err != nil || !original.Mode().IsRegular() {
		return err
	}
	return place(private, name, source, original.ModTime(), exists)
}
