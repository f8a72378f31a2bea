package state

import (
	"io/fs"
	"os"
	"path/filepath"
)

// RemoveTree removes a folder that commands have used, read-only parts included.
func RemoveTree(folder string) error {
	if os.RemoveAll(folder) == nil {
		return nil
	}
	parent, err := os.OpenRoot(filepath.Dir(folder))
	if err != nil {
		return err
	}
	defer parent.Close()
	unlockFolders(parent, filepath.Base(folder))
	return os.RemoveAll(folder)
}

// unlockFolders leaves its failures for the removal to report. fs.WalkDir would stop at a name that is not UTF-8.
func unlockFolders(parent *os.Root, name string) {
	if info, err := parent.Lstat(name); err != nil || !info.IsDir() {
		return
	}
	_ = parent.Chmod(name, 0o700)
	root, err := parent.OpenRoot(name)
	if err != nil {
		return
	}
	defer root.Close()
	entries, _ := fs.ReadDir(root.FS(), ".")
	for _, entry := range entries {
		if entry.IsDir() {
			unlockFolders(root, entry.Name())
		}
	}
}
