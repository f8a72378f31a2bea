//go:build unix

package checkpoint

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/cordon-sandbox/cordon/internal/base/hint"
	"github.com/cordon-sandbox/cordon/internal/files/tree"
)

func (f *fixture) object(content string) string {
	return fmt.Sprintf("%s/%x", f.storeDir(), sha256.Sum256([]byte(content)))
}

func TestLabels(t *testing.T) {
	f := newFixture(t)
	f.write("workspace/a", "four")
	if c := f.take("2"); c.Files != 1 || c.Bytes != 4 || c.Automatic {
		t.Errorf("took %+v", c)
	}
	f.take("")
	for _, label := range []string{"2", "..", "a/b", "-x", "a b", "\x1b", strings.Repeat("a", 65)} {
		if _, err := f.Take(label); !errors.As(err, new(*hint.Error)) {
			t.Errorf("Take(%q) = %v, want a hint", label, err)
		}
	}
	if _, _, _, err := f.Rewind("../1"); !errors.As(err, new(*hint.Error)) {
		t.Errorf("an unknown label gave %v", err)
	}
	undo := f.rewind("2")
	target, _, err := f.Preview("")
	if err != nil || target.Label != "3" || !undo.Automatic || f.labels() != "2 3 4" {
		t.Errorf("the default is %q (%v) among %q, and undo is %+v", target.Label, err, f.labels(), undo)
	}
}

func TestQuota(t *testing.T) {
	f := newFixture(t)
	f.Quota = 35_000
	var third picture
	for _, letter := range "abcde" {
		f.write("workspace/file", strings.Repeat(string(letter), 10_000))
		if f.take("").Label == "3" {
			third = f.picture()
		}
	}
	if f.labels() != "3 4 5" || len(f.stored()) != 3 {
		t.Fatalf("kept %q in %d files", f.labels(), len(f.stored()))
	}
	f.write("workspace/file", strings.Repeat("f", 10_000))
	f.rewind("3")
	f.expect(third)
	for _, size := range []int{30_000, 40_000} { // too much with what is unchanged, and alone
		f.write("workspace/large", strings.Repeat("g", size))
		if _, err := f.Take(""); !errors.Is(err, tree.ErrLimit) {
			t.Errorf("%d more bytes gave %v", size, err)
		}
		if f.labels() != "3 5 6" || len(f.stored()) != 3 {
			t.Errorf("kept %q in %d files", f.labels(), len(f.stored()))
		}
	}
}

func TestDamageOverwritesNothing(t *testing.T) {
	for name, damage := range map[string]func(*fixture) error{
		"wrong content":   func(f *fixture) error { return os.WriteFile(f.object("old z"), []byte("old y"), 0o600) },
		"missing content": func(f *fixture) error { return os.Remove(f.object("old z")) },
		"linked content": func(f *fixture) error {
			return errors.Join(os.Remove(f.object("old z")), os.Symlink(f.outside+"/a", f.object("old z")))
		},
		"short manifest": func(f *fixture) error { return os.Truncate(f.manifestFile(1, "workspace"), 30) },
		"short index":    func(f *fixture) error { return os.Truncate(f.indexFile(), 30) },
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			for _, age := range []string{"old", "new"} {
				f.write("tmp/a", age+" a")
				f.write("workspace/z", age+" z")
				f.take(age)
			}
			before := f.picture()
			must(t, damage(f))
			if _, _, _, err := f.Rewind("old"); !errors.Is(err, tree.ErrDamaged) {
				t.Errorf("got %v", err)
			}
			f.expect(before)
		})
	}
}

func TestUndoSurvivesEarlierDamage(t *testing.T) {
	f := newFixture(t)
	f.take("empty")
	f.write("workspace/a", "precious")
	time.Sleep(30 * time.Millisecond) // so that the rewind has no other reason to read it
	f.take("")
	before := f.picture()
	must(t, os.Truncate(f.object("precious"), 1))
	f.rewind(f.rewind("empty").Label)
	f.expect(before)
}

func TestPlantedLinksLeadNowhere(t *testing.T) {
	f := newFixture(t)
	for _, name := range []string{"folder/a", "soft", "hard"} {
		f.write("workspace/"+name, "mine")
	}
	before := f.picture()
	f.take("")
	for _, name := range []string{"folder", "soft", "hard"} {
		must(t, remove(f.path("workspace/"+name)))
	}
	must(t, os.Symlink(f.outside, f.path("workspace/folder")))
	must(t, os.Symlink(f.outside+"/a", f.path("workspace/soft")))
	if f.take("links").Files != 0 {
		t.Error("a checkpoint followed a link")
	}
	must(t, os.Link(f.outside+"/a", f.path("workspace/hard")))
	f.rewind("1")
	f.expect(before)
}

func TestLockedRootAndFolders(t *testing.T) {
	f := newFixture(t)
	f.write("workspace/a/b/c", "old")
	want := f.picture()
	f.take("")
	f.write("workspace/a/b/c", "new")
	f.write("workspace/d", "new")
	for _, name := range []string{"a/b/c", "a/b", "a", ""} {
		must(t, os.Chmod(f.path("workspace/"+name), 0))
	}
	locked := f.picture()
	undo := f.rewind("")
	want["workspace"] = locked["workspace"]
	f.expect(want)
	f.rewind(undo.Label)
	f.expect(locked)
}

func TestFIFOKeepsItsFolder(t *testing.T) {
	f := newFixture(t)
	f.take("")
	f.write("tmp/server/run/log", "goes")
	must(t, syscall.Mkfifo(f.path("tmp/server/run/pipe"), 0o600))
	want := f.picture()
	delete(want, "tmp/server/run/log")
	f.rewind("")
	f.expect(want)
}
