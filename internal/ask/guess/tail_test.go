//go:build unix

package guess

import (
	"fmt"
	"strings"
	"sync"
	"testing"
)

func TestTailKeepsTheEnd(t *testing.T) {
	var tail Tail
	var all string
	for i, size := range []int{0, 5, tailSize - 5, 1, tailSize, 7, 3 * tailSize, 9} {
		chunk := strings.Repeat(string(rune('a'+i)), size)
		all += chunk
		if n, err := tail.Write([]byte(chunk)); n != size || err != nil || tail.String() != all[max(0, len(all)-tailSize):] {
			t.Fatalf("write %d: got %d, %v and %d bytes kept", i, n, err, len(tail.String()))
		}
	}
}

func TestTailConcurrently(t *testing.T) {
	var tail Tail
	var writers sync.WaitGroup
	for range 8 {
		writers.Go(func() {
			for range 100 {
				fmt.Fprint(&tail, "ab")
			}
		})
	}
	writers.Wait()
	if got := tail.String(); got != strings.Repeat("ab", 800) {
		t.Errorf("got %q", got)
	}
}
