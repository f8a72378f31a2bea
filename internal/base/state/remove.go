package state

import (
	"io/fs"
	"os"
)

// RemoveTree removes a folder that commands have used, read-only parts included.
func RemoveTree(folder string) error {
	if os.RemoveAll(folder) == nil {
		return nil
	}
	if info, err := os.Lstat(folder); err == nil && info.IsDir() {
		_ = os.Chmod(folder, 0o700)
	}
	root, err := os.OpenRoot(folder)
	if err != nil {
		return err
	}
	defer root.Close()
	_ = fs.WalkDir(root.FS(), ".", func(path string, entry fs.DirEntry, _ error) error {
		if entry != nil && entry.IsDir() {
			_ = root.Chmod(path, 0o700)
		}
		return nil
	})
	return os.RemoveAll(folder)
}
