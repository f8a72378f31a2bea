//go:build unix

package textfile_test

import (
	"crypto/rand"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/cordon-sandbox/cordon/internal/base/textfile"
)

func TestRead(t *testing.T) {
	for name, c := range map[string]struct {
		content, want string
		err           error
	}{
		"empty":             {},
		"at the limit":      {content: "12345678", want: "12345678"},
		"past the limit":    {content: "123456789", err: textfile.ErrTooLarge},
		"a byte order mark": {content: "\ufeffa\r\n", want: "a\r\n"},
		"UTF-16":            {content: "a\x00b\x00", err: textfile.ErrNotText},
		"UTF-16, no ASCII":  {content: "\xff\xfe\x2d\x4e", err: textfile.ErrNotText},
	} {
		path := filepath.Join(t.TempDir(), "file")
		if err := os.WriteFile(path, []byte(c.content), 0o600); err != nil {
			t.Fatal(err)
		}
		got, err := textfile.Read(path, 8)
		if got != c.want || !errors.Is(err, c.err) || (err != nil && !strings.Contains(err.Error(), path)) {
			t.Errorf("%s: got %q, %v", name, got, err)
		}
	}
}

func TestOnlyRegularFilesAreRead(t *testing.T) {
	folder := t.TempDir()
	fifo := filepath.Join(folder, "fifo")
	if err := syscall.Mkfifo(fifo, 0o600); err != nil {
		t.Fatal(err)
	}
	for _, path := range []string{folder, fifo} {
		if _, err := textfile.Read(path, 8); !errors.Is(err, textfile.ErrNotRegular) || textfile.IsAbsent(err) {
			t.Errorf("%s: %v", path, err)
		}
	}
	for _, path := range []string{filepath.Join(folder, "none"), filepath.Join(fifo, "none")} {
		if _, err := textfile.Read(path, 8); !textfile.IsAbsent(err) {
			t.Errorf("%s: %v", path, err)
		}
	}
}

func TestAnEndlessStreamIsRefused(t *testing.T) {
	_, err := textfile.ReadAll(rand.Reader, "the input", 2<<10)
	const want = "the input is larger than the limit of 2 KiB"
	if !errors.Is(err, textfile.ErrTooLarge) || !strings.Contains(err.Error(), want) {
		t.Error(err)
	}
}
