//go:build unix

package audit

import (
	"bytes"
	"testing"
	"time"
)

// FuzzReader checks that whatever is on disk can be read and appended to, and
// that an append does not turn a bad log into a good one, or the reverse.
func FuzzReader(f *testing.F) {
	seed := f.TempDir()
	fill(f, open(f, seed), 2)
	head, data := content(f, seed, headName), content(f, seed, fileName(1))
	f.Add(head, data)
	f.Add(head, data[:300])
	f.Add(head, append(bytes.Clone(data), `{"ver`...))
	f.Add([]byte{}, data)
	f.Fuzz(func(t *testing.T, head, data []byte) {
		dir := t.TempDir()
		put(t, dir, headName, head)
		put(t, dir, fileName(1), data)
		before, err := Verify(t.Context(), dir, "")
		must(t, err)
		must(t, open(t, dir).Append(Record{Kind: KindExit}))
		after, err := Verify(t.Context(), dir, "")
		must(t, err)
		if before.OK != after.OK || len(all(t, dir)) == 0 {
			t.Fatalf("before %+v, after %+v", before.Problem, after.Problem)
		}
	})
}

func FuzzEncoder(f *testing.F) {
	f.Add("--token", "a://b:c@d \xff -u \\\"a:b", "c")
	f.Add("-u", `password\": \"x\`, "")
	f.Fuzz(func(t *testing.T, a, b, secret string) {
		start := link{0, noHash}
		body := encodeBody(&Record{Command: []string{a, b}, Target: b}, newRedactor([]string{secret}))
		line, end := start.seal(body, time.Now())
		if r, err := start.follow(line); err != nil || r.link() != end {
			t.Fatalf("%s: %v", line, err)
		}
	})
}
