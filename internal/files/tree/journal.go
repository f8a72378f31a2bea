//go:build unix

package tree

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

const journalHeader = "cordon journal 1\n"

// A phase is an empty file beside the journal. Removing one takes no space, so
// a full disk cannot stop an Apply from being undone or finished.
//
//	journal                     new content is being staged and old moved aside: undo that
//	journal, placing            new content is being moved in: take it out, then as above
//	journal, placing, committed all is in place: delete the old and set folders' modes
const (
	journalName = "journal"
	placing     = "placing"
	committed   = "committed"
)

// journal is all that is needed to finish or undo an Apply.
type journal struct {
	dir   string
	what  string
	id    string // makes the temporary names unique
	parts []*part
}

func (j *journal) save() error {
	return writeRecord(filepath.Join(j.dir, journalName), journalHeader, func(w *encoder) {
		w.text(j.what)
		w.text(j.id)
		w.number(uint64(len(j.parts)))
		for _, p := range j.parts {
			w.text(p.root)
			w.number(uint64(len(p.unlocked)))
			for i := range p.unlocked {
				w.entry(&p.unlocked[i])
			}
			w.number(uint64(len(p.changes)))
			for i := range p.changes {
				w.entry(&p.changes[i].Old)
				w.entry(&p.changes[i].New)
			}
		}
	})
}

func loadJournal(dir string) (*journal, error) {
	file := filepath.Join(dir, journalName)
	r, err := readRecord(file, journalHeader)
	if err != nil {
		return nil, err
	}
	j := &journal{dir: dir, what: r.text(), id: r.text()}
	for range r.count(1) {
		root := r.text()
		unlocked := make([]Entry, r.count(1))
		for i := range unlocked {
			r.entry(&unlocked[i])
			r.bad = r.bad || unlocked[i].Path != "" && !safe(unlocked[i].Path)
		}
		changes := make([]Change, r.count(smallestEntry))
		for i := range changes {
			r.entry(&changes[i].Old)
			r.entry(&changes[i].New)
			changes[i].Path = changes[i].Old.Path
		}
		p, err := j.add(root, changes)
		if err != nil {
			return nil, fmt.Errorf("%s is %w: %w", file, ErrDamaged, err)
		}
		p.unlocked = unlocked
	}
	if r.bad || strings.Contains(j.id, "/") {
		return nil, fmt.Errorf("%s is %w", file, ErrDamaged)
	}
	return j, nil
}

func (j *journal) has(name string) (bool, error) {
	_, err := os.Lstat(filepath.Join(j.dir, name))
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	return err == nil, err
}

func (j *journal) enter(phase string) error {
	if err := os.WriteFile(filepath.Join(j.dir, phase), nil, 0o600); err != nil {
		return err
	}
	return SyncFolder(j.dir)
}

func (j *journal) remove(names ...string) error {
	for _, name := range names {
		if err := os.Remove(filepath.Join(j.dir, name)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}

// clear removes the journal first: phases mean nothing without it.
func (j *journal) clear() error {
	if err := j.remove(journalName); err != nil {
		return err
	}
	if err := SyncFolder(j.dir); err != nil {
		return err
	}
	return j.remove(placing, committed, journalName+".new")
}

// each runs one stage on every root, and makes its effects durable.
func (j *journal) each(stage func(*part) error) error {
	var batch flusher
	defer batch.drop()
	for _, p := range j.parts {
		p.batch = &batch
		err := stage(p)
		p.close()
		if err != nil {
			return err
		}
	}
	return batch.flush()
}
