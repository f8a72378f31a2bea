package audit

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"time"
)

// writer is one turn at the lock. Its steps are ordered so that a kill between
// or within any of them leaves a log that verifies:
//
//	append:  write the lines, then the head. The next writer adopts whole lines
//	         past the head's size, and drops a torn one.
//	rotate:  write the head, then remove old files, then create the new one.
//
// It never mends a damaged file. It leaves that as evidence and starts the next,
// chained to what the head says was last.
type writer struct {
	dir      string
	fileSize int64
	headFile *os.File
	head     head
	file     *os.File
}

var errDamagedFile = errors.New("the file does not end where the head says")

func (w *writer) append(bodies [][]byte) (err error) {
	w.head, err = readHead(w.headFile)
	if errors.Is(err, errNoHead) || errors.Is(err, errBadHead) {
		err = w.replaceHead(err)
	}
	if err != nil {
		return err
	}
	for _, body := range bodies {
		if err := w.makeRoom(); err != nil {
			return err
		}
		if err := w.write(body); err != nil {
			return err
		}
	}
	return w.head.write(w.headFile)
}

func (w *writer) write(body []byte) error {
	line, end := w.head.end.seal(body, time.Now())
	if _, err := w.file.WriteAt(line, w.head.size); err != nil {
		return err
	}
	w.head.end = end
	w.head.size += int64(len(line))
	return nil
}

// makeRoom leaves w.file open on a sound file that is not yet full.
func (w *writer) makeRoom() error {
	for {
		var err error
		if w.file == nil {
			err = w.openNewest()
		}
		if err != nil && !errors.Is(err, errDamagedFile) {
			return err
		}
		if err == nil && w.head.size < w.fileSize {
			return nil
		}
		if err := w.rotate(); err != nil {
			return err
		}
	}
}

func (w *writer) openNewest() error {
	path, flag := filepath.Join(w.dir, fileName(w.head.file)), os.O_RDWR
	if w.head.size == 0 {
		flag |= os.O_CREATE
	}
	file, size, err := openFile(path, flag)
	if err != nil {
		if isUnusable(path, err) || errors.Is(err, fs.ErrNotExist) && w.head.size > 0 {
			return errDamagedFile
		}
		return err
	}
	w.file = file
	switch {
	case size < w.head.size || !w.endsAtHead():
		return errDamagedFile
	case size > w.head.size:
		return w.adopt(size)
	}
	return nil
}

// endsAtHead checks the last committed bytes, so that no record is joined to junk.
func (w *writer) endsAtHead() bool {
	if w.head.size == 0 {
		return true
	}
	var last [len(noHash) + len(lineEnd)]byte
	_, err := w.file.ReadAt(last[:], w.head.size-int64(len(last)))
	return err == nil && string(last[:]) == w.head.end.hash+lineEnd
}

// adopt takes over what a writer left when it died before it could move the head.
func (w *writer) adopt(size int64) error {
	return eachLine(io.NewSectionReader(w.file, w.head.size, size-w.head.size), func(line []byte) error {
		if isTorn(line) {
			return w.file.Truncate(w.head.size)
		}
		r, err := w.head.end.follow(line)
		if err != nil {
			return errDamagedFile
		}
		w.head.end = r.link()
		w.head.size += int64(len(line))
		return nil
	})
}

func (w *writer) rotate() error {
	w.closeFile()
	w.head.advance()
	if err := w.head.write(w.headFile); err != nil {
		return err
	}
	// Readers ignore what stays behind, and the next rotation tries again.
	numbers, _, _ := listFiles(w.dir)
	for _, number := range numbers {
		if number < w.head.oldest() {
			_ = os.Remove(filepath.Join(w.dir, fileName(number)))
		}
	}
	return nil
}

func (w *writer) closeFile() {
	if w.file != nil {
		w.file.Close()
		w.file = nil
	}
}

// isUnusable tells a failed open that is the file's own fault from one that will
// pass, such as a lack of descriptors.
func isUnusable(path string, openErr error) bool {
	info, err := os.Lstat(path)
	return err == nil && (!info.Mode().IsRegular() || errors.Is(openErr, fs.ErrPermission))
}
