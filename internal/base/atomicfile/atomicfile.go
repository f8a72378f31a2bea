// Package atomicfile replaces a file in one step, so that a crash leaves the old content or the new.
package atomicfile

import (
	"io/fs"
	"os"
)

// Write replaces path with a file of this content and mode. A link at path is replaced, not followed.
func Write(path string, content []byte, mode fs.FileMode) error {
	return Fill(path, mode, func(file *os.File) error {
		_, err := file.Write(content)
		return err
	})
}
