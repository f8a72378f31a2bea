// Package idle gives memory back while a long-lived process has nothing to do.
package idle

import (
	"runtime/debug"
	"sync"
	"time"
)

// after is how long a process must have been left alone.
const after = 500 * time.Millisecond

// Trimmer shrinks this process some time after its last use. The zero value is ready.
type Trimmer struct {
	mu    sync.Mutex
	timer *time.Timer
}

// Used puts the next trim off.
func (t *Trimmer) Used() {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.timer != nil {
		t.timer.Reset(after)
		return
	}
	t.timer = time.AfterFunc(after, func() {
		debug.FreeOSMemory()
		unmapProgram()
	})
}
