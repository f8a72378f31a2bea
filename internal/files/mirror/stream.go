//go:build unix

// Package mirror keeps a guest's copies of the host's trees in step with them.
// Each side remembers what both last agreed on, and sends how it differs:
//
//	sender                           receiver
//	  |-- record, for a path ------------>|  in tree.Order
//	  |-- record{Data}, if it is a file ->|  until one has none
//	  |-- record{End} ------------------->|  makes the changes
//	  |<--------------------- record{End}-|
//
// The host trusts nothing that it receives, and takes all of it or none.
package mirror

import (
	"bufio"
	"cmp"
	"errors"
	"io"
	"os"
	"slices"
	"strings"
	"syscall"

	"github.com/cordon-sandbox/cordon/internal/files/tree"
	"github.com/cordon-sandbox/cordon/internal/proto/wire"
)

type record struct {
	Path string    `cbor:",omitempty"`
	Kind tree.Kind `cbor:",omitempty"`
	Mode uint32    `cbor:",omitempty"`
	Link string    `cbor:",omitempty"`
	// Time is when a file was modified, in nanoseconds, since build tools go by that.
	Time    int64  `cbor:",omitempty"`
	Data    []byte `cbor:",omitempty"`
	End     bool   `cbor:",omitempty"`
	Failure string `cbor:",omitempty"`
}

// itself is the path of a root that is a single file.
const itself = "."

func (r record) entry() tree.Entry {
	e := tree.Entry{Path: r.Path, Kind: r.Kind}
	switch r.Kind {
	case tree.Link:
		e.Mode, e.Link = 0o777, r.Link
	case tree.File:
		e.Mode = r.Mode & 0o1777
	case tree.Folder:
		e.Mode = r.Mode & 0o3777
	}
	return e
}

type stream struct {
	in     *bufio.Reader
	out    *bufio.Writer
	buffer []byte
}

func newStream(channel io.ReadWriter) stream {
	in, out := bufio.NewReaderSize(channel, 64<<10), bufio.NewWriterSize(channel, 128<<10)
	return stream{in, out, make([]byte, wire.MaxFromGuest/2)}
}

func (s stream) next() (record, error) {
	r, err := wire.Receive[record](s.in, wire.MaxFromGuest)
	if err == nil && r.Failure != "" {
		err = errors.New(r.Failure)
	}
	return r, err
}

// end finishes this side's part, tells the other of its failure, and returns that.
func (s stream) end(failure error) error {
	last := record{End: true}
	if failure != nil {
		last.Failure = failure.Error()
	}
	return cmp.Or(failure, wire.Send(s.out, last), s.out.Flush())
}

// send returns the entries as they were sent, once the other side has taken them.
func (s stream) send(changes []tree.Change, open func(path string) (*os.File, error)) (sent []tree.Entry, err error) {
	for _, change := range changes {
		e := change.New
		if e.Kind == tree.File {
			err = s.sendFile(&e, open)
		} else {
			err = wire.Send(s.out, record{Path: e.Path, Kind: e.Kind, Mode: e.Mode, Link: e.Link})
		}
		if err != nil {
			break
		}
		sent = append(sent, e)
	}
	if err = s.end(err); err == nil {
		_, err = s.next()
	}
	return sent, err
}

// sendFile brings e up to date, since the file may have changed after the scan.
func (s stream) sendFile(e *tree.Entry, open func(path string) (*os.File, error)) error {
	file, err := open(e.Path)
	if errors.Is(err, syscall.ENOENT) || errors.Is(err, syscall.ENOTDIR) || errors.Is(err, syscall.ELOOP) {
		*e = tree.Entry{Path: e.Path}
		return wire.Send(s.out, record{Path: e.Path})
	} else if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err == nil {
		err = wire.Send(s.out, record{Path: e.Path, Kind: e.Kind, Mode: e.Mode, Time: info.ModTime().UnixNano()})
	}
	if err != nil {
		return err
	}
	sum := tree.NewHasher()
	out := io.MultiWriter(dataWriter{s.out}, sum)
	if e.Size, err = io.CopyBuffer(out, io.LimitReader(file, info.Size()), s.buffer); err != nil {
		return err
	}
	e.Hash = sum.Sum()
	return wire.Send(s.out, record{})
}

type dataWriter struct{ out io.Writer }

func (w dataWriter) Write(data []byte) (int, error) {
	return len(data), wire.Send(w.out, record{Data: data})
}

// receiveFile copies the content that follows a file's record, and completes e.
func (s stream) receiveFile(e *tree.Entry, to io.Writer) error {
	sum := tree.NewHasher()
	for {
		r, err := s.next()
		if err != nil || len(r.Data) == 0 {
			e.Hash = sum.Sum()
			return err
		}
		if _, err := io.MultiWriter(to, sum).Write(r.Data); err != nil {
			return err
		}
		e.Size += int64(len(r.Data))
	}
}

// side is what one end knows of one tree.
type side struct {
	agreed *tree.Manifest
	// scanned only saves hashing again.
	scanned *tree.Manifest
}

// changes returns how those entries beneath root that count have left what was agreed.
func (s *side) changes(root string, counts func(tree.Entry) bool) (changes []tree.Change, err error) {
	if s.scanned, err = tree.Scan(root, s.scanned, nil, nil); err != nil {
		return nil, err
	}
	counted := slices.DeleteFunc(slices.Clone(s.scanned.Entries), func(e tree.Entry) bool { return !counts(e) })
	return tree.Compare(s.agreed, &tree.Manifest{Entries: counted}), nil
}

func within(path, folder string) bool {
	rest, found := strings.CutPrefix(path, folder)
	return found && (rest == "" || rest[0] == '/')
}

func skips(skip []string, path string) bool {
	return slices.ContainsFunc(skip, func(folder string) bool { return within(path, folder) })
}
