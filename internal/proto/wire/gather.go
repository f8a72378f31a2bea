package wire

import (
	"io"
	"runtime"
	"sync"
)

// mostGathered bounds what waits to be written.
const mostGathered = 64 << 10

// gatherer joins writes that follow each other closely.
type gatherer struct {
	io.WriteCloser
	mu       sync.Mutex
	progress sync.Cond
	waiting  []byte
	flushing bool
	err      error
}

// Gathered is for a stream that crosses other programs, each of which wakes for
// every write. A write's failure shows at a later one, and Close drops what still waits.
func Gathered(stream io.WriteCloser) io.WriteCloser {
	g := &gatherer{WriteCloser: stream}
	g.progress.L = &g.mu
	return g
}

func (g *gatherer) Write(data []byte) (int, error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	for g.err == nil && len(g.waiting) >= mostGathered {
		g.progress.Wait()
	}
	if g.err != nil {
		return 0, g.err
	}
	if g.waiting = append(g.waiting, data...); !g.flushing {
		g.flushing = true
		go g.flush()
	}
	return len(data), nil
}

func (g *gatherer) flush() {
	for {
		// Whoever is ready to write goes first.
		runtime.Gosched()
		g.mu.Lock()
		batch := g.waiting
		g.waiting, g.flushing = nil, len(batch) > 0
		g.progress.Broadcast()
		g.mu.Unlock()
		if len(batch) == 0 {
			return
		}
		if _, err := g.WriteCloser.Write(batch); err != nil {
			g.mu.Lock()
			g.err, g.waiting = err, nil
			g.mu.Unlock()
		}
	}
}
