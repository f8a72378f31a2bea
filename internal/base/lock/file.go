//go:build unix

package lock

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"strconv"
	"strings"
	"sync"
)

// File is a lock that has a file of its own, which its last holder removes.
type File struct {
	// KeepFile, if set, says whether the file is to stay all the same.
	KeepFile func() bool

	file    *os.File
	closing sync.Once
}

// Take waits for the lock at path, until ctx ends. what completes "waiting for".
func Take(ctx context.Context, path string, kind Kind, what string) (*File, error) {
	return take(path, kind, func(file *os.File) error {
		if err := Try(file, kind); !errors.Is(err, ErrHeld) {
			return err
		}
		return Wait(ctx, file, kind, what+HolderOf(path))
	})
}

// TryTake takes the lock at path, or returns ErrHeld.
func TryTake(path string, kind Kind) (*File, error) {
	return take(path, kind, func(file *os.File) error { return Try(file, kind) })
}

func take(path string, kind Kind, acquire func(*os.File) error) (*File, error) {
	for {
		file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o600)
		if err != nil {
			return nil, err
		}
		current := false
		if err = acquire(file); err == nil {
			current, err = isAt(file, path)
		}
		if current {
			if kind == Exclusive {
				// Only a waiter's message reads this, so a full disk may lose it.
				_, _ = file.WriteAt([]byte(strconv.Itoa(os.Getpid())+"\n"), 0)
			}
			return &File{file: file}, nil
		}
		if err = errors.Join(err, file.Close()); err != nil {
			return nil, err
		}
	}
}

// isAt is false for a file that an earlier holder has removed.
func isAt(file *os.File, path string) (bool, error) {
	held, err := file.Stat()
	if err != nil {
		return false, err
	}
	named, err := os.Stat(path)
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	return err == nil && os.SameFile(held, named), err
}

// HolderOf names the process that last had the lock at path exclusively, as " (process 12)", or is empty.
func HolderOf(path string) string {
	content, _ := os.ReadFile(path)
	line, _, _ := strings.Cut(string(content), "\n")
	if pid, err := strconv.Atoi(line); err == nil {
		return " (process " + strconv.Itoa(pid) + ")"
	}
	return ""
}

// Close gives the lock up. It may be called again.
func (f *File) Close() (err error) {
	f.closing.Do(func() {
		// A failed change from shared to exclusive drops the lock for a moment, so the name is checked again.
		if (f.KeepFile == nil || !f.KeepFile()) && Try(f.file, Exclusive) == nil {
			if current, _ := isAt(f.file, f.file.Name()); current {
				_ = os.Remove(f.file.Name())
			}
		}
		err = f.file.Close()
	})
	return err
}

// IsHeld reports whether anyone has the lock at path exclusively.
func IsHeld(path string) (bool, error) {
	file, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	} else if err != nil {
		return false, err
	}
	defer file.Close()
	if err = Try(file, Shared); errors.Is(err, ErrHeld) {
		return true, nil
	}
	return false, err
}
