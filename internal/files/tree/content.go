//go:build unix

package tree

import (
	"crypto/sha256"
	"io"
	"math"
	"os"
	"sync"

	"golang.org/x/sys/unix"
)

type buffer [128 << 10]byte

var buffers sync.Pool

// digest hashes all of file, and writes it to also unless that is nil.
func digest(file, also *os.File) (hash [32]byte, size int64, err error) {
	b, reused := buffers.Get().(*buffer)
	if !reused {
		b = new(buffer)
	}
	defer buffers.Put(b)
	sum := sha256.New()
	var out io.Writer = sum
	if also != nil {
		out = io.MultiWriter(sum, also)
	}
	size, err = io.CopyBuffer(out, io.NewSectionReader(file, 0, math.MaxInt64), b[:])
	return [32]byte(sum.Sum(nil)), size, err
}

// duplicate makes a new file with the content of source, and records in e the
// hash and size of what it wrote, which holds even if source is changing.
func duplicate(source *os.File, dir int, name string, e *Entry) (*os.File, error) {
	fd, cloned, err := createFrom(source, dir, name)
	if err != nil {
		return nil, err
	}
	file := os.NewFile(uintptr(fd), name)
	if cloned {
		e.Hash, e.Size, err = digest(file, nil)
	} else {
		e.Hash, e.Size, err = digest(source, file)
	}
	if err != nil {
		file.Close()
		_ = unix.Unlinkat(dir, name, 0)
		return nil, err
	}
	return file, nil
}
