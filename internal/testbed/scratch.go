//go:build unix

package testbed

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
)

// ScratchDir makes a folder that any user can enter. It is not under /tmp,
// because a sandbox has a /tmp of its own.
func ScratchDir(prefix string) (string, error) {
	parent, err := filepath.EvalSymlinks("/var/tmp")
	if err != nil {
		return "", err
	}
	dir, err := os.MkdirTemp(parent, prefix)
	if err != nil {
		return "", err
	}
	return dir, os.Chmod(dir, 0o755)
}

// RemoveAll is [os.RemoveAll] for a tree with read-only folders, such as Go's module cache.
func RemoveAll(root string) error {
	if os.RemoveAll(root) == nil {
		return nil
	}
	err := filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.IsDir() {
			return err
		}
		return os.Chmod(path, 0o700)
	})
	return errors.Join(err, os.RemoveAll(root))
}
