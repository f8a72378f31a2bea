//go:build unix

package hook

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"github.com/cordon-sandbox/cordon/internal/base/atomicfile"
	"github.com/cordon-sandbox/cordon/internal/base/hint"
	"github.com/cordon-sandbox/cordon/internal/base/paths"
	"github.com/cordon-sandbox/cordon/internal/base/textfile"
)

// maxSettings bounds an agent's settings file.
const maxSettings = 1 << 20

// EditFile passes a settings file, empty if absent, through edit, and returns the
// new text. A link to the file stays a link.
func EditFile(name string, edit func(string) (string, error)) (text string, changed bool, err error) {
	absolute, err := filepath.Abs(name)
	if err != nil {
		return "", false, err
	}
	target := paths.Real(absolute)
	before, err := textfile.Bytes(target, maxSettings)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return "", false, fmt.Errorf("cannot read %s: %w", name, err)
	}
	if text, err = edit(string(before)); err != nil {
		return "", false, hint.Wrap(fmt.Errorf("%s is malformed, and was left as it is: %w", name, err),
			"mend it or move it away, and try again")
	}
	if text == string(before) {
		return text, false, nil
	}
	if err := replace(target, text); err != nil {
		return "", false, hint.Wrap(fmt.Errorf("cannot write %s: %w", name, err), "make it and its folder writable")
	}
	return text, true, nil
}

// replace writes a file in one step, and keeps its mode and owner.
func replace(target, text string) error {
	if err := os.MkdirAll(filepath.Dir(target), 0o700); err != nil {
		return err
	}
	info, err := os.Stat(target)
	if err != nil {
		return atomicfile.Write(target, []byte(text), 0o600)
	}
	return atomicfile.Fill(target, info.Mode(), func(file *os.File) error {
		if owner, known := info.Sys().(*syscall.Stat_t); known {
			_ = file.Chown(int(owner.Uid), int(owner.Gid))
		}
		_, err := file.WriteString(text)
		return err
	})
}
