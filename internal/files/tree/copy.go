//go:build unix

package tree

import (
	"fmt"
	"os"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"github.com/cordon-sandbox/cordon/internal/base/paths"
)

// Copy copies the tree at from into to, which must be absent or empty, and
// returns a manifest of each. It keeps modes, links and modification times, but
// not setuid bits. After an error, the caller removes what was made.
func Copy(from, to string, progress Progress) (source, copy *Manifest, err error) {
	if from, err = realRoot(from); err != nil {
		return nil, nil, err
	}
	if err = os.MkdirAll(to, 0o700); err != nil {
		return nil, nil, err
	}
	if to, err = realRoot(to); err != nil {
		return nil, nil, err
	}
	if paths.Within(to, from) {
		return nil, nil, fmt.Errorf("cannot copy %s into itself", from)
	}
	entries, err := walk(from, nil, nil)
	if err != nil {
		return nil, nil, err
	}
	c := copier{from: cursor{root: from}, to: cursor{root: to}, source: entries, made: slices.Clone(entries)}
	defer c.from.close()
	defer c.to.close()
	if err = c.skeleton(); err == nil {
		err = c.files(progress)
	}
	if err == nil {
		err = c.finish()
	}
	if err != nil {
		return nil, nil, err
	}
	// Nobody writes to the copy before we return, so waiting makes its stamps good.
	time.Sleep(tick)
	now := time.Now()
	for i := range c.made {
		c.made[i].stamp = c.made[i].stamp.settled(now)
	}
	return &Manifest{Entries: present(c.source)}, &Manifest{Entries: present(c.made)}, nil
}

type copier struct {
	from, to     cursor
	source, made []Entry
}

func (c *copier) skeleton() error {
	for _, e := range c.source {
		if e.Kind == File {
			continue
		}
		if err := c.to.at(e.Path, func(dir int, name string) error {
			if e.Kind == Link {
				return unix.Symlinkat(e.Link, dir, name)
			}
			return unix.Mkdirat(dir, name, 0o700)
		}); err != nil {
			return failure("make", c.to.root, e.Path, err)
		}
	}
	return nil
}

func (c *copier) files(progress Progress) error {
	cursors := make([]cursor, workers())
	for i := range cursors {
		cursors[i].root = c.to.root
		defer cursors[i].close()
	}
	return readFiles(c.from.root, c.source, progress, func(worker, i int, file *os.File) error {
		e := &c.source[i]
		return failure("copy", c.from.root, e.Path, cursors[worker].at(e.Path, func(dir int, name string) error {
			made, err := duplicate(file, dir, name, e)
			if err != nil {
				return err
			}
			defer made.Close()
			return unix.Fchmod(int(made.Fd()), safeMode(*e))
		}))
	})
}

// finish sets times and folders' modes, contents first, and records the copy.
func (c *copier) finish() error {
	for i, e := range slices.Backward(c.source) {
		if c.made[i] = e; e.Kind == Absent {
			continue
		}
		settle := func(dir int, name string) error { return c.settle(dir, name, &c.made[i]) }
		if err := c.to.at(e.Path, settle); err != nil {
			return failure("copy", c.from.root, e.Path, err)
		}
	}
	c.from.close()
	var st unix.Stat_t
	if err := c.from.stat("", &st); err != nil {
		return err
	}
	return unix.Chmod(c.to.root, safeMode(describe("", &st)))
}

func (c *copier) settle(dir int, name string, e *Entry) error {
	var st unix.Stat_t
	mtime := unix.NsecToTimespec(e.stamp.mtime)
	if e.stamp == (stamp{}) {
		if mtime = unix.NsecToTimespec(time.Now().UnixNano()); c.from.stat(e.Path, &st) == nil {
			mtime = st.Mtim
		}
	}
	err := unix.UtimesNanoAt(dir, name, []unix.Timespec{mtime, mtime}, unix.AT_SYMLINK_NOFOLLOW)
	if err == nil && e.Kind == Folder {
		err = chmodAt(dir, name, safeMode(*e))
	}
	if err == nil {
		err = statAt(dir, name, &st)
	}
	made := describe(e.Path, &st)
	e.Mode, e.stamp = made.Mode, made.stamp
	return err
}
