//go:build !unix

package atomicfile

import (
	"errors"
	"io/fs"
	"os"
)

// Fill fails, since Cordon runs no sandbox on this system.
func Fill(path string, _ fs.FileMode, _ func(*os.File) error) error {
	return &fs.PathError{Op: "replace", Path: path, Err: errors.ErrUnsupported}
}
