//go:build unix

package atomicfile_test

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"testing"

	"github.com/cordon-sandbox/cordon/internal/base/atomicfile"
)

func TestAFailedWriteLeavesTheOldFileAndNothingElse(t *testing.T) {
	path := filepath.Join(t.TempDir(), "file")
	if err := atomicfile.Write(path, []byte("old"), 0o666); err != nil {
		t.Fatal(err)
	}
	err := atomicfile.Fill(path, 0o600, func(file *os.File) error {
		if !atomicfile.IsUnfinished(file.Name(), path) || atomicfile.IsUnfinished(path, path) {
			t.Errorf("%s is not told from %s", file.Name(), path)
		}
		_, err := file.WriteString("half")
		return errors.Join(err, io.ErrShortWrite)
	})
	if !errors.Is(err, io.ErrShortWrite) {
		t.Errorf("got %v", err)
	}
	content, _ := os.ReadFile(path)
	entries, _ := os.ReadDir(filepath.Dir(path))
	if info, err := os.Stat(path); err != nil || info.Mode() != 0o666 || string(content) != "old" || len(entries) != 1 {
		t.Errorf("the folder holds %v, and the file %q: %v, %v", entries, content, info, err)
	}
}
