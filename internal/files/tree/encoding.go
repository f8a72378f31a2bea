//go:build unix

package tree

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"os"
	"path/filepath"
	"strings"
	"unsafe"
)

// ErrDamaged means that a manifest, a journal or stored content is not what was written.
var ErrDamaged = errors.New("damaged")

const (
	manifestHeader = "cordon manifest 1\n"
	smallestEntry  = 8 // bytes; bounds what a false count can allocate
)

// Save writes the manifest to file in one step.
func (m *Manifest) Save(file string) error {
	for i := range m.Entries {
		if !inPlace(m.Entries, i) {
			return fmt.Errorf("cannot save a manifest in which %q is unsafe or out of order", m.Entries[i].Path)
		}
	}
	return writeRecord(file, manifestHeader, m.encode)
}

func (m *Manifest) encode(w *encoder) {
	w.flag(m.stored)
	w.number(uint64(len(m.Entries)))
	for i := range m.Entries {
		w.entry(&m.Entries[i])
	}
}

// SavedSize is the size of the file that Save would write.
func (m *Manifest) SavedSize() int64 {
	var size counter
	w := &encoder{bufio.NewWriter(&size)}
	m.encode(w)
	return int64(len(manifestHeader) + int(size) + w.out.Buffered() + crc32.Size)
}

type counter int

func (c *counter) Write(data []byte) (int, error) {
	*c += counter(len(data))
	return len(data), nil
}

// Load reads what Save wrote.
func Load(file string) (*Manifest, error) {
	r, err := readRecord(file, manifestHeader)
	if err != nil {
		return nil, err
	}
	m := &Manifest{stored: r.number() == 1}
	m.Entries = make([]Entry, r.count(smallestEntry))
	for i := range m.Entries {
		r.entry(&m.Entries[i])
		if !r.bad && !inPlace(m.Entries, i) {
			return nil, fmt.Errorf("%s is %w: %q is unsafe or out of order", file, ErrDamaged, m.Entries[i].Path)
		}
	}
	if r.bad || r.rest != "" {
		return nil, fmt.Errorf("%s is %w", file, ErrDamaged)
	}
	return m, nil
}

// inPlace checks an entry, and that it may follow the one before it.
func inPlace(entries []Entry, i int) bool {
	e := &entries[i]
	if e.Kind == Absent || e.Kind >= special || !safe(e.Path) {
		return false
	}
	if i == 0 {
		return true
	}
	last := &entries[i-1]
	return Order(last.Path, e.Path) < 0 && (last.Kind == Folder || !beneath(e.Path, last.Path))
}

// writeRecord durably replaces file with a header, a body and their CRC-32.
func writeRecord(file, header string, body func(*encoder)) error {
	out, err := os.OpenFile(file+".new", os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	sum := crc32.NewIEEE()
	w := &encoder{bufio.NewWriterSize(io.MultiWriter(out, sum), 256<<10)}
	_, _ = w.out.WriteString(header)
	body(w)
	if err = w.out.Flush(); err == nil {
		_, err = out.Write(sum.Sum(nil))
	}
	if err = errors.Join(err, out.Sync(), out.Close()); err == nil {
		err = os.Rename(out.Name(), file)
	}
	if err != nil {
		_ = os.Remove(out.Name())
		return err
	}
	return SyncFolder(filepath.Dir(file))
}

func readRecord(file, header string) (*decoder, error) {
	data, err := os.ReadFile(file)
	if err != nil {
		return nil, err
	}
	end := len(data) - crc32.Size
	if end < 0 || crc32.ChecksumIEEE(data[:end]) != binary.BigEndian.Uint32(data[end:]) {
		return nil, fmt.Errorf("%s is %w: its checksum is wrong", file, ErrDamaged)
	}
	// Nothing writes to data again, so every path can point into it.
	body, known := strings.CutPrefix(unsafe.String(&data[0], end), header)
	if !known {
		return nil, fmt.Errorf("%s was written by another version of Cordon", file)
	}
	return &decoder{rest: body}, nil
}

// encoder leaves errors to the writer, which keeps the first for Flush.
type encoder struct{ out *bufio.Writer }

func (w *encoder) number(n uint64) {
	_, _ = w.out.Write(binary.AppendUvarint(w.out.AvailableBuffer(), n))
}

func (w *encoder) flag(set bool) {
	if set {
		w.number(1)
	} else {
		w.number(0)
	}
}

func (w *encoder) text(s string) {
	w.number(uint64(len(s)))
	_, _ = w.out.WriteString(s)
}

func (w *encoder) entry(e *Entry) {
	w.text(e.Path)
	b := w.out.AvailableBuffer()
	s := e.stamp
	// The two times are usually equal, so their difference takes one byte.
	numbers := [...]uint64{
		uint64(e.Kind), uint64(e.Mode), s.inode, uint64(s.size), uint64(s.mtime), uint64(s.ctime - s.mtime),
	}
	for _, n := range numbers {
		b = binary.AppendUvarint(b, n)
	}
	switch e.Kind {
	case File:
		b = append(binary.AppendUvarint(b, uint64(e.Size)), e.Hash[:]...)
	case Folder:
		b = binary.AppendUvarint(b, uint64(e.names))
	}
	_, _ = w.out.Write(b)
	if e.Kind == Link {
		w.text(e.Link)
	}
}

// decoder sets bad, and goes on with zeros, when its input is malformed.
type decoder struct {
	rest string
	bad  bool
}

func (r *decoder) number() (n uint64) {
	for i := range min(len(r.rest), binary.MaxVarintLen64) {
		n |= uint64(r.rest[i]&0x7f) << (7 * uint(i))
		if r.rest[i] < 0x80 {
			r.rest = r.rest[i+1:]
			return n
		}
	}
	r.bad = true
	return 0
}

func (r *decoder) upTo(limit uint64) uint64 {
	if n := r.number(); n <= limit {
		return n
	}
	r.bad = true
	return 0
}

// count reads how many items follow, each of at least size bytes.
func (r *decoder) count(size int) int { return int(r.upTo(uint64(len(r.rest) / size))) }

func (r *decoder) take(n int) (s string) {
	if n > len(r.rest) {
		r.bad = true
		return ""
	}
	s, r.rest = r.rest[:n], r.rest[n:]
	return s
}

func (r *decoder) text() string { return r.take(r.count(1)) }

func (r *decoder) entry(e *Entry) {
	e.Path, e.Kind, e.Mode = r.text(), Kind(r.upTo(uint64(Link))), uint32(r.upTo(0o7777))
	e.stamp = stamp{r.number(), int64(r.number()), int64(r.number()), int64(r.number())}
	e.stamp.ctime += e.stamp.mtime
	switch e.Kind {
	case File:
		e.Size = int64(r.upTo(1<<63 - 1))
		copy(e.Hash[:], r.take(len(e.Hash)))
	case Folder:
		e.names = uint32(r.number())
	case Link:
		e.Link = r.text()
	}
}
