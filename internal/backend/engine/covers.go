//go:build unix

package engine

import (
	"fmt"
	"io"
	"os"
	"sync/atomic"
	"time"

	"github.com/cordon-sandbox/cordon/internal/base/hint"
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
		if !c.hold() {
			end()
			return
		}
		select {
		case <-c.done:
			return
		case <-time.After(coverCheck):
		}
	}
}

func (c *Covers) hold() bool {
	for path, before := range c.before {
		if now, err := os.Lstat(path); err == nil && (before == nil || !os.SameFile(before, now)) {
			c.lost.Store(&path)
		}
	}
	return c.lost.Load() == nil
}

// Guard returns a stream that lets nothing out of the sandbox once a cover is
// lost, not even until the next look. That is too slow for very many covers.
func (c *Covers) Guard(stream io.ReadWriteCloser) io.ReadWriteCloser {
	const mostCovers = 100
	if len(c.before) == 0 || len(c.before) > mostCovers {
		return stream
	}
	return guarded{stream, c}
}

type guarded struct {
	io.ReadWriteCloser
	covers *Covers
}

func (g guarded) Read(buffer []byte) (int, error) {
	size, err := g.ReadWriteCloser.Read(buffer)
	if !g.covers.hold() {
		return 0, io.EOF
	}
	return size, err
}

// Stop ends the watch, and says why it ended the sandbox, if it did.
func (c *Covers) Stop() error {
	close(c.done)
	if path := c.lost.Load(); path != nil {
		return hint.Wrap(fmt.Errorf("the sandbox was ended, because the host made or replaced "+
			"the hidden %s, which would now be readable", *path),
			"run the command again")
	}
	return nil
}
