//go:build unix

package mirror

import (
	"crypto/rand"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path"
	"slices"
	"time"

	"github.com/cordon-sandbox/cordon/internal/files/tree"
)

// placer makes entries in the guest's tree. Whatever a failure leaves half made
// would go back to the host as a command's change, so each is whole or as it was.
type placer struct {
	stream
	root *os.Root
	// opened has the mode to give each folder that is writable for now.
	opened map[string]fs.FileMode
}

func (p placer) place(e *tree.Entry, modified time.Time) error {
	info, err := p.root.Lstat(e.Path)
	wasFolder := err == nil && info.IsDir()
	switch {
	case wasFolder && e.Kind == tree.Folder:
		p.opened[e.Path] = fileMode(e.Mode)
		return p.root.Chmod(e.Path, 0o700)
	case err != nil && e.Kind == tree.Absent:
		return nil
	}
	if err := p.openFolder(path.Dir(e.Path)); err != nil {
		return err
	} else if e.Kind == tree.Absent {
		return p.remove(e.Path)
	}
	next := path.Join(path.Dir(e.Path), ".cordon-"+rand.Text())
	if err = p.make(next, e, modified); err == nil && (wasFolder || e.Kind == tree.Folder) {
		err = p.remove(e.Path)
	}
	if err == nil {
		err = p.root.Rename(next, e.Path)
	}
	if err != nil {
		_ = p.root.Remove(next)
	} else if e.Kind == tree.Folder {
		p.opened[e.Path] = fileMode(e.Mode)
	}
	return err
}

func (p placer) make(name string, e *tree.Entry, modified time.Time) error {
	switch e.Kind {
	case tree.Folder:
		return p.root.Mkdir(name, 0o700)
	case tree.Link:
		return p.root.Symlink(e.Link, name)
	}
	file, err := p.root.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	return errors.Join(p.fill(file, e), p.root.Chtimes(name, modified, modified))
}

func (p placer) openFolder(name string) error {
	info, err := p.root.Lstat(name)
	switch {
	case err != nil:
		return p.root.MkdirAll(name, 0o755)
	case !info.IsDir() || info.Mode()&0o700 == 0o700:
		return nil
	}
	p.opened[name] = info.Mode()
	return p.root.Chmod(name, 0o700)
}

func (p placer) remove(name string) error {
	if p.root.RemoveAll(name) == nil {
		return nil
	}
	_ = fs.WalkDir(p.root.FS(), name, func(folder string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() {
			err = p.root.Chmod(folder, 0o700)
		}
		return err
	})
	return p.root.RemoveAll(name)
}

func (p placer) closeFolders() (err error) {
	for _, name := range slices.Backward(slices.Sorted(maps.Keys(p.opened))) {
		err = errors.Join(err, p.root.Chmod(name, p.opened[name]))
	}
	return err
}
