package cache

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math/rand/v2"
	"os"
	"strconv"
	"strings"
	"time"
)

const (
	tempPrefix = ".cordon-temp-"
	// copyMark fills the sub-millisecond part of each copy's time. Any write
	// wipes it out, which tells our copies from the sandbox's files with no list.
	copyMark = 713_900 * time.Nanosecond
)

func marked(t time.Time) time.Time { return t.Truncate(time.Millisecond).Add(copyMark) }

func untouchedCopy(info fs.FileInfo) bool {
	return info.Mode().IsRegular() && info.ModTime().Equal(marked(info.ModTime()))
}

func sameVersion(copied, original fs.FileInfo) bool {
	return copied.ModTime().Equal(marked(original.ModTime()))
}

// place makes a marked file appear whole or not at all. Unless replace is set,
// it leaves an existing one alone.
func place(dir *os.Root, name string, content io.Reader, modified time.Time, replace bool) error {
	temp := fmt.Sprintf("%s%d-%x", tempPrefix, time.Now().Unix(), rand.Uint64())
	f, err := dir.OpenFile(temp, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	defer func() { _ = dir.Remove(temp) }()
	_, err = io.Copy(f, content)
	if err := errors.Join(err, f.Close(), dir.Chtimes(temp, time.Time{}, marked(modified))); err != nil {
		return err
	}
	if replace {
		return dir.Rename(temp, name)
	}
	return ignore(dir.Link(temp, name), fs.ErrExist)
}

// abandoned reports whether a temporary file is too old to belong to a live call.
func abandoned(temp string) bool {
	created, _, _ := strings.Cut(strings.TrimPrefix(temp, tempPrefix), "-")
	seconds, err := strconv.ParseInt(created, 10, 64)
	return err != nil || time.Since(time.Unix(seconds, 0)) > time.Hour
}

// openFolder fails on a FIFO, where a plain OpenRoot might wait for a writer.
func openFolder(parent *os.Root, name string) (*os.Root, error) {
	return parent.OpenRoot(name + "/.")
}

// list returns the type of each entry by its name.
func list(dir *os.Root) (map[string]fs.FileMode, error) {
	f, err := dir.Open(".")
	if err != nil {
		return nil, err
	}
	defer func() { _ = f.Close() }()
	entries, err := f.ReadDir(-1)
	kinds := make(map[string]fs.FileMode, len(entries))
	for _, e := range entries {
		kinds[e.Name()] = e.Type()
	}
	return kinds, err
}

// ignore returns nil if err is one of the expected errors.
func ignore(err error, expected ...error) error {
	for _, e := range expected {
		if errors.Is(err, e) {
			return nil
		}
	}
	return err
}
