// Package textfile reads what a user or an agent wrote. It reads no more than a
// stated size, and never waits on a FIFO or a device that stands in a file's place.
package textfile

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"
	"syscall"

	"github.com/cordon-sandbox/cordon/internal/base/hint"
)

// ByteOrderMark is what some editors put at the start of a UTF-8 file.
const ByteOrderMark = "\ufeff"

// The causes that callers can tell apart, beside those of package fs.
var (
	ErrNotRegular = errors.New("not a regular file")
	ErrTooLarge   = errors.New("larger than the limit")
	ErrNotText    = errors.New("the file is UTF-16, or not text")
)

// Read returns the text of a regular file of at most limit bytes, without a byte order mark.
func Read(path string, limit int64) (string, error) {
	content, err := Bytes(path, limit)
	if err != nil {
		return "", err
	}
	return Decode(path, content)
}

// Bytes is Read for a caller that needs the bytes as they are stored.
func Bytes(path string, limit int64) ([]byte, error) {
	file, size, err := open(path)
	if err != nil {
		return nil, hint.Wrap(err, "make it a readable text file, or remove it")
	}
	defer file.Close()
	if size > limit {
		return nil, tooLarge(path, limit)
	}
	return readAll(file, path, size, limit)
}

// Open opens a regular file, for a caller that reads only a part of it.
func Open(path string) (*os.File, error) {
	file, _, err := open(path)
	return file, err
}

func open(path string) (*os.File, int64, error) {
	// Merely opening a device can have effects, so look first.
	if _, err := regularSize(path, func() (fs.FileInfo, error) { return os.Stat(path) }); err != nil {
		return nil, 0, err
	}
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK|syscall.O_NOCTTY, 0)
	if err != nil {
		return nil, 0, err
	}
	// The name may have been given to something else since.
	size, err := regularSize(path, file.Stat)
	if err != nil {
		_ = file.Close()
		return nil, 0, err
	}
	return file, size, nil
}

func regularSize(path string, stat func() (fs.FileInfo, error)) (int64, error) {
	info, err := stat()
	if err != nil {
		return 0, err
	}
	if !info.Mode().IsRegular() {
		return 0, fmt.Errorf("%s is %w", path, ErrNotRegular)
	}
	return info.Size(), nil
}

// ReadAll reads a stream of at most limit bytes to its end. name is what messages call it.
func ReadAll(stream io.Reader, name string, limit int64) ([]byte, error) {
	return readAll(stream, name, 0, limit)
}

func readAll(stream io.Reader, name string, expected, limit int64) ([]byte, error) {
	content := bytes.NewBuffer(make([]byte, 0, expected+bytes.MinRead))
	if _, err := content.ReadFrom(io.LimitReader(stream, limit+1)); err != nil {
		return nil, err
	}
	if int64(content.Len()) > limit {
		return nil, tooLarge(name, limit)
	}
	return content.Bytes(), nil
}

func tooLarge(name string, limit int64) error {
	return hint.Wrap(fmt.Errorf("%s is %w of %s", name, ErrTooLarge, Size(limit)), "make it smaller")
}

// Size writes a limit in the largest unit that divides it.
func Size(limit int64) string {
	switch {
	case limit%(1<<20) == 0:
		return fmt.Sprintf("%d MiB", limit>>20)
	case limit%(1<<10) == 0:
		return fmt.Sprintf("%d KiB", limit>>10)
	}
	return fmt.Sprintf("%d bytes", limit)
}

// Decode takes the byte order mark off UTF-8 text, and refuses UTF-16 and other content with a NUL.
func Decode(name string, content []byte) (string, error) {
	nul := bytes.IndexByte(content, 0)
	if nul < 0 && !bytes.HasPrefix(content, []byte("\xff\xfe")) && !bytes.HasPrefix(content, []byte("\xfe\xff")) {
		return strings.TrimPrefix(string(content), ByteOrderMark), nil
	}
	line := 1 + bytes.Count(content[:max(nul, 0)], []byte("\n"))
	return "", hint.Wrap(fmt.Errorf("%s:%d: %w", name, line, ErrNotText), "save it as UTF-8")
}

// UnixLines ends every line with a line feed alone.
func UnixLines(text string) string {
	return strings.ReplaceAll(strings.ReplaceAll(text, "\r\n", "\n"), "\r", "\n")
}

// IsAbsent reports whether an error of this package means that nothing is at the path.
func IsAbsent(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR)
}
