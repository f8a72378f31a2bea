//go:build unix

package checkpoint

import (
	"errors"
	"maps"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"
)

func TestNamedCheckpointsGoLast(t *testing.T) {
	f := newFixture(t)
	var said []string
	f.Quota, f.Warn = 35_000, func(message string) { said = append(said, message[strings.LastIndex(message, ": ")+2:]) }
	for i, label := range []string{"a", "tool", "", "b", "c", "d"} {
		f.write("workspace/file", strings.Repeat(string(rune('a'+i)), 10_000))
		if label == "tool" {
			_, err := f.TakeNumbered(label)
			must(t, err)
		} else {
			f.take(label)
		}
	}
	if f.labels() != "b c d" || !slices.Equal(said, []string{"1-tool", "3", "a"}) {
		t.Errorf("kept %q, and said that %q were dropped", f.labels(), said)
	}
}

func TestARefusalComesBeforeTheStop(t *testing.T) {
	for name, spoil := range map[string]func(*fixture){
		"one large file":        func(f *fixture) { f.write("workspace/large", strings.Repeat("x", 40_000)) },
		"large beside the past": func(f *fixture) { f.write("workspace/large", strings.Repeat("x", 30_000)) },
		"damaged content":       func(f *fixture) { must(t, os.Truncate(f.object(strings.Repeat("a", 10_000)), 1)) },
		"a FIFO in the way":     func(f *fixture) { must(t, syscall.Mkfifo(f.path("workspace/a"), 0o600)) },
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			f.Quota, f.Stop = 35_000, func() error { t.Error("the sandbox was stopped"); return nil }
			f.write("workspace/a", strings.Repeat("a", 10_000))
			f.take("first")
			must(t, os.Remove(f.path("workspace/a")))
			spoil(f)
			before := f.picture()
			if _, _, _, err := f.Rewind("first"); err == nil || f.labels() != "first" || len(f.stored()) != 1 {
				t.Errorf("got %v, and kept %q in %d files", err, f.labels(), len(f.stored()))
			}
			f.expect(before)
		})
	}
}

func TestWhatIsWrittenUntilTheStopCanBeGotBack(t *testing.T) {
	f := newFixture(t)
	first := f.picture()
	f.take("first")
	var last picture
	f.Stop = func() error {
		f.write("workspace/last", "words")
		last, f.Stop = f.picture(), nil
		return nil
	}
	undo := f.rewind("first")
	f.expect(first)
	f.rewind(undo.Label)
	f.expect(last)
}

func TestARootThatIsALinkIsNotFollowed(t *testing.T) {
	f := newFixture(t)
	f.write("workspace/b", "mine")
	want := f.picture()
	f.take("")
	must(t, errors.Join(remove(f.path("workspace")), os.Symlink(f.outside, f.path("workspace"))))
	if _, _, _, err := f.Rewind(""); err == nil {
		t.Error("the rewind went through the link")
	}
	must(t, os.Remove(f.path("workspace")))
	f.rewind("")
	f.expect(want)
}

func TestACheckpointWithNoBaseKeepsOnlyAnUnchangedOne(t *testing.T) {
	for age, stays := range map[time.Duration]bool{time.Hour: true, 0: false} {
		f := newFixture(t)
		f.take("old")
		f.write("base/manifest", "of the copy")
		must(t, os.Chtimes(f.path("base"), time.Time{}, time.Now().Add(-age)))
		f.Base = map[string]string{"base": f.path("base")}
		_, _, changes, err := f.Rewind("old")
		must(t, err)
		if _, err := os.Stat(f.path("base/manifest")); (err == nil) != stays || len(changes) > 0 {
			t.Errorf("a base of age %v: %v, and the rewind listed %v", age, err, changes)
		}
	}
}

func FuzzPackedRefs(f *testing.F) {
	f.Add("# pack-refs with: peeled\n" + strings.Repeat("1", 40) + " refs/heads/a\n34 refs/tags/b\n^56\n\n 7")
	f.Fuzz(func(t *testing.T, text string) {
		refs, _ := parsePacked(text)
		if again, sound := parsePacked(refs.packedText()); !sound || !maps.Equal(refs, again) {
			t.Errorf("%q came back as %q", refs, again)
		}
	})
}
