//go:build unix

package engine

import (
	"fmt"
	"os"
	"sync/atomic"
	"time"

	"github.com/cordon-sandbox/cordon/internal/hint"
)

// coverCheck is how often hidden paths are looked at.
const coverCheck = 50 * time.Millisecond

// Covers watches the paths that mounts hide. When the host replaces one, the
// mount falls off, and when it makes one, there never was a mount.
type Covers struct {
	before map[string]os.FileInfo
	done   chan struct{}
	lost   atomic.Pointer[string]
}

// NoteCovers looks at the layout's covered paths, before they are mounted.
func (l *Layout) NoteCovers() *Covers {
	c := &Covers{before: map[string]os.FileInfo{}, done: make(chan struct{})}
	for _, path := range l.Covered {
		c.before[path], _ = os.Lstat(path)
	}
	return c
}

// Watch calls end, at most once, when a cover is lost.
func (c *Covers) Watch(end func()) {
	for len(c.before) > 0 {
		for path, before := range c.before {
			if now, err := os.Lstat(path); err == nil && (before == nil || !os.SameFile(before, now)) {
				c.lost.Store(&path)
				end()
				return
			}
		}
		select {
		case <-c.done:
			return
		case <-time.After(coverCheck):
		}
	}
}

// Stop ends the watch, and says why it ended the sandbox, if it did.
func (c *Covers) Stop() error {
	close(c.done)
	if path := c.lost.Load(); path != nil {
		return hint.Wrap(fmt.Errorf("the sandbox was ended, because the host made or replaced the hidden %s, which no mount covers any more", *path),
			"run the command again")
	}
	return nil
}
