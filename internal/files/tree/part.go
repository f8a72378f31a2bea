//go:build unix

package tree

import (
	"fmt"
	"os"
	"slices"
	"strconv"

	"golang.org/x/sys/unix"
)

// part is one root's share of an Apply.
type part struct {
	cursor
	// aside reaches the temporary names while cursor is at the target.
	aside   cursor
	prefix  string
	changes []Change // sorted by Order
	// unlocked lists the folders made writable for the duration, with their modes.
	unlocked []Entry
	// kept lists old files that could not be put back, under their new names.
	kept []string

	content func(Entry) (*os.File, error)
	batch   *flusher
	meter   *meter
}

// add checks that changes describe a tree, and makes them part of the journal.
func (j *journal) add(root string, changes []Change) (*part, error) {
	p := &part{
		cursor: cursor{root: root}, aside: cursor{root: root},
		prefix: ".cordon-" + j.id + "-" + strconv.Itoa(len(j.parts)) + "-", changes: slices.Clone(changes),
	}
	slices.SortFunc(p.changes, func(a, b Change) int { return Order(a.Path, b.Path) })
	for i := range p.changes {
		c := &p.changes[i]
		c.Old.Path, c.New.Path = c.Path, c.Path
		above, _ := split(c.Path)
		parent, listed := p.find(above)
		if !safe(c.Path) || i > 0 && p.changes[i-1].Path == c.Path || c.Old.Kind > Link || c.New.Kind > Link ||
			listed && c.New.Kind != Absent && parent.New.Kind != Folder {
			return nil, fmt.Errorf("%q is not a path that can be made inside %s", c.Path, root)
		}
	}
	j.parts = append(j.parts, p)
	return p, nil
}

func (p *part) close() {
	p.aside.close()
	p.cursor.close()
}

func (p *part) find(path string) (Change, bool) {
	order := func(c Change, path string) int { return Order(c.Path, path) }
	if i, found := slices.BinarySearchFunc(p.changes, path, order); found {
		return p.changes[i], true
	}
	return Change{}, false
}

func (e Entry) leaf() bool { return e.Kind == File || e.Kind == Link }

func (c Change) makesFolder() bool   { return c.New.Kind == Folder && c.Old.Kind != Folder }
func (c Change) removesFolder() bool { return c.Old.Kind == Folder && c.New.Kind != Folder }

// The two temporary names of a change.
const (
	staged  = ".new"
	retired = ".old"
)

// temporary names a file in the nearest folder above change i that outlasts
// the Apply. That is on the target's file system, so a rename reaches it.
func (p *part) temporary(i int, suffix string) string {
	above, _ := split(p.changes[i].Path)
	c, listed := p.find(above)
	for ; listed && (c.Old.Kind != Folder || c.New.Kind != Folder); c, listed = p.find(above) {
		above, _ = split(above)
	}
	return join(above, p.prefix+strconv.Itoa(i)+suffix)
}

// edit changes the name at path, and notes its folder for syncing.
func (p *part) edit(c *cursor, path string, do func(dir int, name string) error) error {
	return c.at(path, func(dir int, name string) error {
		err := do(dir, name)
		if err == nil {
			p.batch.add(dir)
		}
		return err
	})
}

func (p *part) moveIn(temporary, path string) error {
	return p.edit(&p.aside, temporary, func(fromDir int, from string) error {
		return p.edit(&p.cursor, path, func(dir int, name string) error { return renameAt(fromDir, from, dir, name) })
	})
}

func (p *part) moveOut(path, temporary string) error {
	return p.edit(&p.aside, temporary, func(toDir int, to string) error {
		return p.edit(&p.cursor, path, func(dir int, name string) error { return renameAt(dir, name, toDir, to) })
	})
}

func (p *part) makeFolder(path string) error {
	return p.edit(&p.cursor, path, func(dir int, name string) error { return unix.Mkdirat(dir, name, 0o700) })
}

func (p *part) removeFolder(path string) error {
	rmdir := func(dir int, name string) error { return unix.Unlinkat(dir, name, unix.AT_REMOVEDIR) }
	return p.edit(&p.cursor, path, rmdir)
}

func (p *part) discard(temporary string) error {
	unlink := func(dir int, name string) error { return unix.Unlinkat(dir, name, 0) }
	if err := p.edit(&p.aside, temporary, unlink); !gone(err) {
		return failure("remove", p.root, temporary, err)
	}
	return nil
}

// setModes sets the modes of those folders that exist, deepest first.
func (p *part) setModes(folders []Entry) error {
	p.close()
	slices.SortStableFunc(folders, func(a, b Entry) int { return Order(b.Path, a.Path) })
	for _, e := range slices.CompactFunc(folders, func(a, b Entry) bool { return a.Path == b.Path }) {
		err := p.at(e.Path, func(dir int, name string) error {
			var st unix.Stat_t
			err := statAt(dir, name, &st)
			if err != nil || st.Mode&unix.S_IFMT != unix.S_IFDIR || permissions(&st) == e.Mode {
				return err
			}
			if e.Path != "" {
				p.batch.add(dir)
			}
			return chmodAt(dir, name, e.Mode)
		})
		if !gone(err) && err != nil {
			return failure("set the mode of", p.root, e.Path, err)
		}
	}
	return nil
}
