//go:build unix

package stage

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"
)

// maxLink is longer than any link's target.
const maxLink = 8 << 10

var errTooLarge = errors.New("too large")

// openParent opens the folder that holds path beneath root, through no link.
func openParent(root, path string) (folder int, name string, err error) {
	if !filepath.IsLocal(path) {
		return -1, "", unix.EINVAL
	}
	const flags = unix.O_RDONLY | unix.O_DIRECTORY | unix.O_CLOEXEC
	names := strings.Split(filepath.Clean(path), "/")
	folder, err = unix.Open(root, flags, 0)
	for ; err == nil && len(names) > 1; names = names[1:] {
		above := folder
		folder, err = unix.Openat(above, names[0], flags|unix.O_NOFOLLOW, 0)
		_ = unix.Close(above)
	}
	return folder, names[0], err
}

// openFile opens a regular file beneath root. It follows no link and waits on no FIFO.
func openFile(root, path string) (*os.File, error) {
	folder, name, err := openParent(root, path)
	if err != nil {
		return nil, &fs.PathError{Op: "open", Path: path, Err: err}
	}
	defer unix.Close(folder)
	fd, err := unix.Openat(folder, name, unix.O_RDONLY|unix.O_NOFOLLOW|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, &fs.PathError{Op: "open", Path: path, Err: err}
	}
	file := os.NewFile(uintptr(fd), path)
	if info, err := file.Stat(); err != nil || !info.Mode().IsRegular() {
		file.Close()
		return nil, fmt.Errorf("%q is no longer a regular file", path)
	}
	return file, nil
}

// readFile reads a regular file beneath root that has at most limit bytes.
func readFile(root, path string, limit int64) ([]byte, error) {
	file, err := openFile(root, path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	content, err := io.ReadAll(io.LimitReader(file, limit+1))
	if int64(len(content)) > limit {
		return nil, errTooLarge
	}
	return content, err
}

// removeAll is os.RemoveAll that read-only folders, as in Go's module cache, do not stop.
func removeAll(path string) error {
	if err := os.RemoveAll(path); !errors.Is(err, fs.ErrPermission) {
		return err
	}
	root, err := os.OpenRoot(filepath.Dir(path))
	if err != nil {
		return err
	}
	defer root.Close()
	unlockFolders(root, filepath.Base(path))
	return os.RemoveAll(path)
}

// unlockFolders leaves its failures for the removal to report.
func unlockFolders(parent *os.Root, name string) {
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
