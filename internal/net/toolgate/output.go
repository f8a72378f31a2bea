package toolgate

import (
	"cmp"
	"io"
	"sync"
	"sync/atomic"
	"time"
)

// An output takes whole events, so that a heartbeat can go between any two.
type output struct {
	to      io.Writer
	holding atomic.Bool

	mu    sync.Mutex
	timer *time.Timer
	err   error
}

func (o *output) send(data []byte) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.write(data)
}

func (o *output) write(data []byte) {
	if o.err == nil && len(data) > 0 {
		_, o.err = o.to.Write(data)
	}
}

// keepAlive sends beat now and then while something is held. A model's own silence is left to show.
func (o *output) keepAlive(beat string, every time.Duration) {
	every = cmp.Or(every, 10*time.Second)
	o.mu.Lock()
	defer o.mu.Unlock()
	o.timer = time.AfterFunc(every, func() {
		o.mu.Lock()
		defer o.mu.Unlock()
		if o.timer == nil {
			return
		}
		if o.holding.Load() {
			o.write([]byte(beat))
		}
		o.timer.Reset(every)
	})
}

func (o *output) stop() {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.timer != nil {
		o.timer.Stop()
		o.timer = nil
	}
}
