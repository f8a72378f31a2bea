package guest

import (
	"errors"
	"io/fs"
	"os"

	"github.com/cordon-sandbox/cordon/internal/wire"
)

// RemoveFolders removes the folders that a guest makes on the host.
func RemoveFolders(setup *wire.Setup) (err error) {
	for _, folder := range []string{setup.Temp, setup.Blanks} {
		if folder != "" {
			err = errors.Join(err, removeTree(folder))
		}
	}
	return err
}

// removeTree removes a folder that commands have used, read-only parts included.
func removeTree(folder string) error {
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
