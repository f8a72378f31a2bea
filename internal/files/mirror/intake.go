//go:build unix

package mirror

import (
	"encoding/hex"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/cordon-sandbox/cordon/internal/files/tree"
)

const (
	// MaxReturned bounds the content of one Pull.
	MaxReturned = 4 << 30
	// maxNames bounds the memory that its entries take, at about a million of them.
	maxNames  = 256 << 20
	entrySize = 200
)

// ErrTooMuch means that a Pull took nothing, and would take nothing until the guest has less.
var ErrTooMuch = fmt.Errorf("the changes are more than %d GiB, or a million paths", MaxReturned>>30)

// intake holds what a guest sends. Content is stored by its hash, so no name
// from the guest reaches the disk before it has been judged.
type intake struct {
	spool string
	// What may still come.
	content, names int64
}

func (in *intake) receive(s stream) (entries []tree.Entry, err error) {
	for {
		r, err := s.next()
		if err != nil || r.End {
			return entries, err
		}
		e := r.entry()
		ordered := len(entries) == 0 || tree.Order(entries[len(entries)-1].Path, e.Path) < 0
		badLink := e.Kind == tree.Link && (e.Link == "" || strings.Contains(e.Link, "\x00"))
		if !tree.IsPath(e.Path) || !ordered || e.Kind > tree.Link || badLink {
			return nil, fmt.Errorf("the guest sent a malformed change to %q", e.Path)
		}
		if in.names -= int64(entrySize + len(e.Path) + len(e.Link)); in.names < 0 {
			return nil, ErrTooMuch
		}
		if e.Kind == tree.File {
			if err := in.store(s, &e); err != nil {
				return nil, err
			}
		}
		entries = append(entries, e)
	}
}

func (in *intake) store(s stream, e *tree.Entry) error {
	file, err := os.CreateTemp(in.spool, "")
	if err != nil {
		return err
	}
	if err := errors.Join(s.receiveFile(e, bounded{file, &in.content}), file.Close()); err != nil {
		return err
	}
	return os.Rename(file.Name(), in.path(*e))
}

func (in *intake) path(e tree.Entry) string {
	return filepath.Join(in.spool, hex.EncodeToString(e.Hash[:]))
}

func (in *intake) open(e tree.Entry) (*os.File, error) { return os.Open(in.path(e)) }

type bounded struct {
	file *os.File
	room *int64
}

func (b bounded) Write(data []byte) (int, error) {
	if *b.room -= int64(len(data)); *b.room < 0 {
		return 0, ErrTooMuch
	}
	return b.file.Write(data)
}

// admit returns those of the received entries that can be made in the tree that
// is now there, as changes to it, and the paths of what else was made.
func admit(
	received []tree.Entry, now *tree.Manifest, takes func(tree.Entry) bool,
) (changes []tree.Change, refused []string) {
	if len(received) == 0 {
		return nil, nil
	}
	wanted := map[string]tree.Entry{}
	for _, e := range received {
		if old := now.Find(e.Path); (old.Kind == tree.Absent || takes(old)) && (e.Kind == tree.Absent || takes(e)) {
			wanted[e.Path] = e
		}
	}
	// A folder stays for what stays in it, such as a file that the guest never saw.
	for _, old := range slices.Backward(now.Entries) {
		folder := path.Dir(old.Path)
		if above, changed := wanted[folder]; changed && above.Kind != tree.Folder {
			if e, changed := wanted[old.Path]; !changed || e.Kind != tree.Absent {
				delete(wanted, folder)
			}
		}
	}
	isFolder := func(name string) bool {
		if e, changed := wanted[name]; changed {
			return e.Kind == tree.Folder
		}
		return name == "." || now.Find(name).Kind == tree.Folder
	}
	for _, e := range received {
		_, admitted := wanted[e.Path]
		switch old := now.Find(e.Path); {
		case old.Same(e):
		case admitted && (e.Kind == tree.Absent || isFolder(path.Dir(e.Path))):
			changes = append(changes, tree.Change{Path: e.Path, Old: old, New: e})
		case e.Kind != tree.Absent:
			delete(wanted, e.Path)
			refused = append(refused, e.Path)
		}
	}
	return changes, refused
}
