//go:build unix

package audit

import (
	"errors"
	"io/fs"
	"os"

	"golang.org/x/sys/unix"

	"github.com/cordon-sandbox/cordon/internal/base/lock"
	"github.com/cordon-sandbox/cordon/internal/base/textfile"
)

// openFile opens a regular file and returns its size. It avoids os.OpenFile,
// which sets up the poller. It neither follows a link nor waits on a FIFO.
func openFile(path string, flag int) (*os.File, int64, error) {
	if flag == os.O_RDONLY {
		flag |= unix.O_NONBLOCK
	}
	fd, err := -1, error(unix.EINTR)
	for errors.Is(err, unix.EINTR) {
		fd, err = unix.Open(path, flag|unix.O_CLOEXEC|unix.O_NOFOLLOW, 0o600)
	}
	if err == nil {
		var stat unix.Stat_t
		if err = unix.Fstat(fd, &stat); err == nil && stat.Mode&unix.S_IFMT != unix.S_IFREG {
			err = textfile.ErrNotRegular
		}
		if err == nil {
			return os.NewFile(uintptr(fd), path), stat.Size, nil
		}
		_ = unix.Close(fd)
	}
	return nil, 0, &fs.PathError{Op: "open", Path: path, Err: err}
}

// tryLock takes the file's lock if it is free. The kernel frees it on a kill.
func tryLock(file *os.File) (bool, error) {
	err := lock.Try(file, lock.Exclusive)
	if errors.Is(err, lock.ErrHeld) {
		return false, nil
	}
	return err == nil, err
}

// release unlocks before it closes, as a child between fork and exec shares the lock.
func release(file *os.File) {
	_ = lock.Release(file)
	file.Close()
}
