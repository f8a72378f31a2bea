//go:build unix

package guess

import "sync"

const tailSize = 64 << 10

// Tail is an io.Writer that keeps the last 64 KiB. It is safe for concurrent
// use, and its zero value is ready.
type Tail struct {
	mu   sync.Mutex
	data []byte
}

// Write never fails.
func (t *Tail) Write(p []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	// Trimming only at twice the size keeps small writes cheap.
	if len(t.data)+len(last(p)) > 2*tailSize {
		t.data = append(t.data[:0], last(t.data)...)
	}
	t.data = append(t.data, last(p)...)
	return len(p), nil
}

// String returns what is kept.
func (t *Tail) String() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return string(last(t.data))
}

func last(p []byte) []byte { return p[max(0, len(p)-tailSize):] }
