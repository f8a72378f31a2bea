//go:build unix

package mirror

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"sync"
	"time"

	"github.com/cordon-sandbox/cordon/internal/files/tree"
	"github.com/cordon-sandbox/cordon/internal/proto/wire"
)

// Inside is the guest's end. Its zero value is ready.
type Inside struct {
	trees sync.Map // of *guarded, by path
}

type guarded struct {
	sync.Mutex
	side
}

// Serve carries out one transfer. The host is told of a failure.
func (in *Inside) Serve(transfer wire.Transfer, channel io.ReadWriter) {
	known, _ := in.trees.LoadOrStore(transfer.Path, &guarded{})
	own, s := known.(*guarded), newStream(channel)
	own.Lock()
	defer own.Unlock()
	if !transfer.Out {
		taken, err := s.take(transfer.Path)
		if s.end(err) == nil {
			own.agreed = own.agreed.With(taken)
		}
		// A host that is still sending has to get as far as the answer.
		_, _ = io.Copy(io.Discard, s.in)
		return
	}
	open := func(path string) (*os.File, error) { return tree.Open(transfer.Path, path) }
	changes, err := own.changes(transfer.Path, func(e tree.Entry) bool { return !skips(transfer.Skip, e.Path) })
	if err != nil {
		_ = s.end(err)
	} else if sent, err := s.send(changes, open); err == nil {
		own.agreed = own.agreed.With(sent)
	}
}

// take makes the host's changes beneath top.
func (s stream) take(top string) (taken []tree.Entry, err error) {
	r, err := s.next()
	if err != nil {
		return nil, err
	} else if r.Path == itself {
		return nil, s.takeSingleFile(top, r)
	}
	if err := os.MkdirAll(top, 0o755); err != nil {
		return nil, err
	}
	root, err := os.OpenRoot(top)
	if err != nil {
		return nil, err
	}
	defer root.Close()
	p := placer{s, root, map[string]fs.FileMode{}}
	defer func() { err = errors.Join(err, p.closeFolders()) }()
	// What was beneath the last path that is no folder has gone with it.
	for leaf := ""; !r.End; {
		e := r.entry()
		if leaf == "" || !within(e.Path, leaf) {
			if err := p.place(&e, time.Unix(0, r.Time)); err != nil {
				return nil, err
			} else if e.Kind != tree.Folder {
				leaf = e.Path
			}
		}
		taken = append(taken, e)
		if r, err = s.next(); err != nil {
			return nil, err
		}
	}
	return taken, nil
}

// takeSingleFile writes in place, since the file may be a mount.
func (s stream) takeSingleFile(name string, r record) error {
	if err := os.MkdirAll(path.Dir(name), 0o755); err != nil {
		return err
	}
	file, err := os.Create(name)
	if err == nil {
		err = s.fill(file, new(r.entry()))
	}
	if err == nil {
		_, err = s.next()
	}
	return err
}

func (s stream) fill(file *os.File, e *tree.Entry) error {
	return errors.Join(s.receiveFile(e, file), file.Chmod(fileMode(e.Mode)), file.Close())
}

func fileMode(bits uint32) fs.FileMode {
	mode := fs.FileMode(bits & 0o777)
	if bits&0o1000 != 0 {
		mode |= fs.ModeSticky
	}
	if bits&0o2000 != 0 {
		mode |= fs.ModeSetgid
	}
	return mode
}
