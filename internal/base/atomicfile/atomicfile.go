// Package atomicfile replaces a file in one step, so that a crash leaves the old content or the new.
package atomicfile

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// IsUnfinished reports whether file is what a crash during a write of path has left beside it.
func IsUnfinished(file, path string) bool {
	// The second name is the one that earlier releases used.
	name := filepath.Base(file)
	return strings.HasPrefix(name, "."+filepath.Base(path)) || strings.HasPrefix(name, ".new-")
}

// Write replaces path with a file of this content and mode. A link at path is replaced, not followed.
func Write(path string, content []byte, mode fs.FileMode) error {
	return Fill(path, mode, func(file *os.File) error {
		_, err := file.Write(content)
		return err
	})
}
