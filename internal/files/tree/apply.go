//go:build unix

package tree

import (
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"slices"

	"golang.org/x/sys/unix"
)

// Step is the changes to one tree.
type Step struct {
	Root    string
	Changes []Change
	// Content opens the content of a change's New. Apply closes it.
	Content func(Entry) (*os.File, error)
}

// Apply takes every step's root from Old to New, all or nothing. After an error
// the roots are as they were; after a crash, Recover sees to one or the other.
// what names the work in messages, as in "the rewind to 3". The caller makes
// sure that only one process at a time uses journalDir.
//
// Files are replaced, never written or given a mode in place, so that their
// other hard links stay as they are. They get the current time, so that build
// tools notice them.
func Apply(journalDir, what string, steps []Step, progress Progress) error {
	j := &journal{dir: journalDir, what: what, id: rand.Text()[:10]}
	if pending, err := j.has(journalName); err != nil {
		return err
	} else if pending {
		return fmt.Errorf("cannot start %s: earlier work was interrupted, and has to be recovered first", what)
	}
	if err := j.plan(steps, progress); err != nil || len(j.parts) == 0 {
		return err
	}
	if err := os.MkdirAll(journalDir, 0o700); err != nil {
		return err
	}
	if err := j.remove(placing, committed); err != nil {
		return err
	}
	if err := j.save(); err != nil {
		return errors.Join(err, j.clear())
	}
	if err := j.advance(); err != nil {
		if undoErr := j.undo(); undoErr != nil {
			return fmt.Errorf("%w; the next command will try again to undo %s: %w", err, what, undoErr)
		}
		return fmt.Errorf("%w%s", err, j.keptFiles())
	}
	return j.finish()
}

// Check returns the error with which Apply would refuse steps before it writes anything.
func Check(steps []Step) error { return new(journal).plan(steps, nil) }

// plan checks the steps against their roots, and changes nothing.
func (j *journal) plan(steps []Step, progress Progress) error {
	m := &meter{progress: progress}
	for _, step := range steps {
		if len(step.Changes) == 0 {
			continue
		}
		root, err := realRoot(step.Root)
		if err != nil {
			return err
		}
		p, err := j.add(root, step.Changes)
		if err != nil {
			return err
		}
		p.content, p.meter = step.Content, m
		err = p.check()
		p.close()
		if err != nil {
			return err
		}
		p.findLocked()
		p.close()
		m.total += 2 * len(p.changes)
	}
	return nil
}

// advance goes as far as the point of no return.
func (j *journal) advance() error {
	if err := j.each((*part).stage); err != nil {
		return err
	}
	if err := j.enter(placing); err != nil {
		return err
	}
	if err := j.each((*part).place); err != nil {
		return err
	}
	return j.enter(committed)
}

// stage writes and verifies all new content under temporary names.
func (p *part) stage() error {
	p.unlock()
	for i, c := range p.changes {
		var err error
		switch {
		case c.New.leaf():
			write := func(dir int, name string) error { return p.write(dir, name, c.New) }
			err = p.edit(&p.aside, p.temporary(i, staged), write)
		case c.Old.Kind == Folder && c.New.Kind == Folder:
			err = p.at(c.Path, tryChmod)
		}
		if err != nil {
			return failure("write", p.root, c.Path, err)
		}
		p.meter.step()
	}
	return nil
}

// tryChmod fails now if setting a mode would fail after the point of no return.
func tryChmod(dir int, name string) error {
	var st unix.Stat_t
	if err := statAt(dir, name, &st); err != nil {
		return err
	}
	return chmodAt(dir, name, permissions(&st))
}

func (p *part) write(dir int, name string, e Entry) error {
	if e.Kind == Link {
		return unix.Symlinkat(e.Link, dir, name)
	}
	source, err := p.content(e)
	if err != nil {
		return err
	}
	defer source.Close()
	var got Entry
	file, err := duplicate(source, dir, name, &got)
	if err != nil {
		return err
	}
	defer file.Close()
	if !isContentOf(e, file, got) {
		return fmt.Errorf("the content meant for it has changed or is %w", ErrDamaged)
	}
	p.batch.add(int(file.Fd()))
	if err := touch(dir, name); err != nil {
		return err
	}
	return unix.Fchmod(int(file.Fd()), safeMode(e))
}

// touch is for clones, which on macOS keep the time of their source.
func touch(dir int, name string) error {
	return unix.UtimesNanoAt(dir, name, nil, unix.AT_SYMLINK_NOFOLLOW)
}

// place removes, contents first, and then makes, folders first. A file that is
// only replaced leaves at the last moment, so that it is hardly ever missing.
func (p *part) place() error {
	for i, c := range slices.Backward(p.changes) {
		var err error
		if c.removesFolder() {
			err = p.removeFolder(c.Path)
		} else if c.Old.leaf() && !c.New.leaf() {
			err = p.retire(i)
		}
		if err != nil {
			return p.blame(c.Path, err)
		}
	}
	for i, c := range p.changes {
		var err error
		if c.makesFolder() {
			err = p.makeFolder(c.Path)
		} else if c.Old.leaf() && c.New.leaf() {
			err = p.retire(i)
		}
		if err == nil && c.New.leaf() {
			err = p.moveIn(p.temporary(i, staged), c.Path)
		}
		if err != nil {
			return p.blame(c.Path, err)
		}
		p.meter.step()
	}
	return nil
}

// retire moves an old file aside. It looks again before and after, since the
// user may have saved the file while new content was being staged.
func (p *part) retire(i int) error {
	c, temporary := p.changes[i], p.temporary(i, retired)
	before, err := p.inspect(c.Path, c.Old)
	if err != nil {
		return err
	}
	if !before.Same(c.Old) {
		return ErrChanged
	}
	if err := p.moveOut(c.Path, temporary); err != nil {
		return err
	}
	var st unix.Stat_t
	if err := p.aside.stat(temporary, &st); err != nil {
		return err
	}
	after := stampOf(&st)
	if after.ctime = before.stamp.ctime; after != before.stamp {
		return ErrChanged
	}
	return nil
}

func (p *part) blame(path string, err error) error {
	if gone(err) || occupied(err) || errors.Is(err, ErrChanged) {
		return changed(p.root, path)
	}
	return failure("replace", p.root, path, err)
}

func occupied(err error) bool { return errors.Is(err, unix.EEXIST) || errors.Is(err, unix.ENOTEMPTY) }
