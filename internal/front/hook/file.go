//go:build unix

package hook

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"github.com/cordon-sandbox/cordon/internal/base/hint"
	"github.com/cordon-sandbox/cordon/internal/base/paths"
)

// EditFile passes a settings file, empty if absent, through edit, and returns the
// new text. A link to the file stays a link.
func EditFile(name string, edit func(string) (string, error)) (text string, changed bool, err error) {
	absolute, err := filepath.Abs(name)
	if err != nil {
		return "", false, err
	}
	target := paths.Real(absolute)
	before, err := os.ReadFile(target)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return "", false, hint.Wrap(fmt.Errorf("cannot read %s: %w", name, err), "make it a file that you can read and write")
	}
	if text, err = edit(string(before)); err != nil {
		return "", false, hint.Wrap(fmt.Errorf("%s is malformed, and was left as it is: %w", name, err), "mend it or move it away, and try again")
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
	file, err := os.CreateTemp(filepath.Dir(target), ".cordon-")
	if err != nil {
		return err
	}
	defer func() { _ = os.Remove(file.Name()) }()
	_, err = file.WriteString(text)
	if info, absent := os.Stat(target); absent == nil {
		if owner, known := info.Sys().(*syscall.Stat_t); known {
			_ = file.Chown(int(owner.Uid), int(owner.Gid))
		}
		err = errors.Join(err, file.Chmod(info.Mode().Perm()))
	}
	if err := errors.Join(err, file.Sync(), file.Close()); err != nil {
		return err
	}
	return os.Rename(file.Name(), target)
}
