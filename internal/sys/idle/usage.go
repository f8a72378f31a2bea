package idle

import (
	"sync"
	"time"
)

// Usage tracks whether anything is using a service. The zero value is ready.
type Usage struct {
	mu     sync.Mutex
	active int
	last   time.Time
}

// Begin starts one use, which lasts until end is called.
func (u *Usage) Begin() (end func()) {
	u.change(1)
	return func() { u.change(-1) }
}

func (u *Usage) change(by int) {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.active, u.last = u.active+by, time.Now()
}

func (u *Usage) left(limit time.Duration) time.Duration {
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.active > 0 || u.last.IsZero() {
		u.last = time.Now()
	}
	return limit - time.Since(u.last)
}

// IdleFor reports whether there has been no use for limit.
func (u *Usage) IdleFor(limit time.Duration) bool { return u.left(limit) <= 0 }

// After fires when IdleFor could next be true, and never for a zero limit.
func (u *Usage) After(limit time.Duration) <-chan time.Time {
	if limit == 0 {
		return nil
	}
	return time.After(u.left(limit))
}
