//go:build unix

// Package lock has Cordon's processes take turns, by flock. The kernel frees a
// lock when its holder ends, so a crash leaves nothing stale.
package lock

import (
	"context"
	"errors"
	"os"

	"golang.org/x/sys/unix"

	"github.com/cordon-sandbox/cordon/internal/base/waiting"
)

// Kind says whether a lock has one holder or many.
type Kind int

// The kinds.
const (
	Exclusive Kind = unix.LOCK_EX
	Shared    Kind = unix.LOCK_SH
)

// ErrHeld means that another holder stands in the way.
var ErrHeld = errors.New("another process holds the lock")

func flock(file *os.File, how int) (err error) {
	for err = unix.EINTR; errors.Is(err, unix.EINTR); {
		err = unix.Flock(int(file.Fd()), how)
	}
	if errors.Is(err, unix.EWOULDBLOCK) {
		return ErrHeld
	} else if err != nil {
		return &os.PathError{Op: "lock", Path: file.Name(), Err: err}
	}
	return nil
}

// Try locks an open file or folder until it is closed, or returns ErrHeld.
func Try(file *os.File, kind Kind) error { return flock(file, int(kind)|unix.LOCK_NB) }

// Release gives a lock up and leaves its file open.
func Release(file *os.File) error { return flock(file, unix.LOCK_UN) }

// Folder waits for sole use of a folder, which closing the file gives up. what completes "waiting for".
func Folder(ctx context.Context, path, what string) (*os.File, error) {
	folder, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	if err := Wait(ctx, folder, Exclusive, what); err != nil {
		_ = folder.Close()
		return nil, err
	}
	return folder, nil
}

// Wait is Try that waits its turn, until ctx ends. what completes "waiting for".
// After an error the caller must close the file.
func Wait(ctx context.Context, file *os.File, kind Kind, what string) error {
	if err := Try(file, kind); !errors.Is(err, ErrHeld) {
		return err
	}
	// A blocked flock cannot be given up, so it waits on a copy of the descriptor.
	// If it comes too late, closing that copy frees the lock again.
	fd, err := unix.FcntlInt(file.Fd(), unix.F_DUPFD_CLOEXEC, 0)
	if err != nil {
		return &os.PathError{Op: "lock", Path: file.Name(), Err: err}
	}
	locked := make(chan error, 1)
	go func() {
		duplicate := os.NewFile(uintptr(fd), file.Name())
		locked <- errors.Join(flock(duplicate, int(kind)), duplicate.Close())
	}()
	ctx, end := waiting.For(ctx, what)
	defer end()
	select {
	case err := <-locked:
		return err
	case <-ctx.Done():
		return waiting.GaveUp(ctx, what)
	}
}
