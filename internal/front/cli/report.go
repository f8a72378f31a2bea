//go:build unix

package cli

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"github.com/cordon-sandbox/cordon"
	"github.com/cordon-sandbox/cordon/internal/base/hint"
)

// reportFile is where --report goes. Its folder is opened before the command
// runs, so that a link which the command plants cannot move it.
type reportFile struct {
	folder *os.Root
	name   string
	// stream is set instead for a pipe or a device.
	stream *os.File
}

func openReport(path string) (*reportFile, error) {
	f := &reportFile{name: filepath.Base(path)}
	info, err := os.Stat(path)
	switch dir := filepath.Dir(path); {
	case err == nil && (!info.Mode().IsRegular() || dir == "/dev" || dir == "/dev/fd"):
		f.stream, err = os.OpenFile(path, os.O_WRONLY|os.O_APPEND, 0)
	default:
		if f.folder, err = os.OpenRoot(dir); err == nil {
			err = unix.Access(dir, unix.W_OK)
		}
	}
	if err != nil {
		return nil, hint.Wrap(fmt.Errorf("--report %s: %w", path, err), "name a file in a folder that you can write")
	}
	return f, nil
}

func (f *reportFile) write(report cordon.Report) error {
	file := f.stream
	if file == nil {
		defer f.folder.Close()
		// Whatever is there now, a link included, is replaced rather than written.
		_ = f.folder.Remove(f.name)
		var err error
		if file, err = f.folder.OpenFile(f.name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644); err != nil {
			return fmt.Errorf("writing the report: %w", err)
		}
	}
	encoder := json.NewEncoder(file)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	return errors.Join(encoder.Encode(report), file.Close())
}
