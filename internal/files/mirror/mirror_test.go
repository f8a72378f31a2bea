//go:build unix

package mirror

import (
	"bytes"
	"io"
	"math/rand/v2"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/cordon-sandbox/cordon/internal/base/state"
	"github.com/cordon-sandbox/cordon/internal/files/tree"
	"github.com/cordon-sandbox/cordon/internal/proto/wire"
)

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func isShown(e tree.Entry) bool { return !strings.Contains(e.Path, "hidden") }

// newHost returns a host whose tree is top/host, with serve for its guest.
func newHost(t testing.TB, serve func(wire.Transfer, io.ReadWriter)) (h *Host, top string) {
	top, err := filepath.EvalSymlinks(t.TempDir())
	check(t, err)
	// A guest may send a folder that even its owner cannot enter.
	t.Cleanup(func() { check(t, state.RemoveTree(top)) })
	check(t, os.Mkdir(top+"/host", 0o755))
	return &Host{
		Roots: []Root{{From: top + "/host", To: top + "/guest", Folder: true, Shows: isShown, Takes: isShown}}, Spool: top + "/spool",
		Commit: func(steps []tree.Step) error { return tree.Apply(top+"/journal", "the test", steps, nil) },
		Dial: func(transfer wire.Transfer) (io.ReadWriteCloser, error) {
			near, far := net.Pipe()
			go func() {
				defer far.Close()
				serve(transfer, far)
			}()
			return near, nil
		},
	}, top
}

func scan(t testing.TB, root string) *tree.Manifest {
	manifest, err := tree.Scan(root, nil, nil, nil)
	check(t, err)
	return manifest
}

// disturb makes a few changes, of which those that make no sense just fail.
func disturb(t *testing.T, random *rand.Rand, top string) {
	root, err := os.OpenRoot(top)
	check(t, err)
	defer root.Close()
	for range 6 {
		names := []string{"a", "b", "a b"}
		path := names[random.IntN(3)]
		for random.IntN(2) == 0 {
			path += "/" + names[random.IntN(3)]
		}
		switch random.IntN(6) {
		case 0:
			_ = root.RemoveAll(path)
		case 1:
			_, _ = root.RemoveAll(path), root.Symlink(names[random.IntN(3)], path)
		case 2:
			_ = root.Chmod(path, 0o700|os.FileMode(random.IntN(0o100)))
		case 3:
			_, _ = root.Remove(path), root.MkdirAll(path+"/b", 0o755)
		default:
			_, _ = root.RemoveAll(path), root.WriteFile(path, bytes.Repeat([]byte{byte(random.Int())}, random.IntN(3)*40_000), 0o644)
		}
	}
}

func TestBothSidesStayTheSame(t *testing.T) {
	h, top := newHost(t, new(Inside).Serve)
	check(t, h.Push())
	random := rand.New(rand.NewPCG(1, 2))
	for round := range 60 {
		if random.IntN(2) == 0 {
			disturb(t, random, top+"/host")
			check(t, h.Push())
		} else {
			disturb(t, random, top+"/guest")
			_, err := h.Pull()
			check(t, err)
		}
		if differences := tree.Compare(scan(t, top+"/host"), scan(t, top+"/guest")); len(differences) > 0 {
			t.Fatalf("round %d: %+v", round, differences)
		}
	}
}

func encode(t testing.TB, records ...record) []byte {
	var sent bytes.Buffer
	for _, r := range records {
		check(t, wire.Send(&sent, r))
		if r.Kind == tree.File {
			check(t, wire.Send(&sent, record{Data: []byte("sent")}))
			check(t, wire.Send(&sent, record{}))
		}
	}
	return sent.Bytes()
}

// pullOf has a guest send these bytes, and checks what must hold whatever they are.
func pullOf(t *testing.T, sent []byte) (changed []string, err error) {
	h, top := newHost(t, func(transfer wire.Transfer, channel io.ReadWriter) {
		if !transfer.Out {
			new(Inside).Serve(transfer, channel)
			return
		}
		_, _ = channel.Write(sent)
	})
	check(t, os.Mkdir(top+"/outside", 0o755))
	check(t, os.Mkdir(top+"/host/keys", 0o755))
	check(t, os.WriteFile(top+"/host/keys/hidden", []byte("mine"), 0o600))
	check(t, os.Symlink("../outside", top+"/host/link"))
	check(t, h.Push())
	before := scan(t, top)
	_, err = h.Pull()
	for _, c := range tree.Compare(before, scan(t, top)) {
		path, inside := strings.CutPrefix(c.Path, "host/")
		if c.Path == "journal" {
			continue
		}
		if changed = append(changed, path); !inside || err != nil || !isShown(c.New) || c.New.Mode&0o4000 != 0 {
			t.Fatalf("%+v was changed, with the error %v", c, err)
		}
	}
	return changed, err
}

func TestOnlyWellFormedChangesComeBack(t *testing.T) {
	file := func(path string) record { return record{Path: path, Kind: tree.File, Mode: 0o4755} }
	end := record{End: true}
	for name, c := range map[string]struct {
		records []record
		// want is the changed paths, or "error".
		want string
	}{
		"a file":                 {[]record{file("a"), end}, "a"},
		"cut short":              {[]record{file("a")}, "error"},
		"upwards":                {[]record{file("../outside/a"), end}, "error"},
		"absolute":               {[]record{file("/a"), end}, "error"},
		"twice":                  {[]record{file("a"), file("a"), end}, "error"},
		"an unknown kind":        {[]record{{Path: "a", Kind: 9}, end}, "error"},
		"through a link":         {[]record{file("link/a"), end}, ""},
		"through a new link":     {[]record{{Path: "a", Kind: tree.Link, Link: "../outside"}, file("a/b"), end}, "a"},
		"a hidden file":          {[]record{file("keys/hidden"), end}, ""},
		"deleting a hidden file": {[]record{{Path: "keys"}, {Path: "keys/hidden"}, end}, ""},
		"replacing its folder":   {[]record{file("keys"), end}, ""},
	} {
		changed, err := pullOf(t, encode(t, c.records...))
		if err != nil {
			changed = []string{"error"}
		}
		if got := strings.Join(changed, " "); got != c.want {
			t.Errorf("%s: want %q, got %q, %v", name, c.want, got, err)
		}
	}
}

func TestWhatComesBackIsBounded(t *testing.T) {
	sent := encode(t, record{Path: "a", Kind: tree.File}, record{End: true})
	for _, in := range []intake{{t.TempDir(), 3, maxNames}, {t.TempDir(), MaxReturned, entrySize}} {
		if _, err := in.receive(newStream(bytes.NewBuffer(sent))); err == nil || !strings.Contains(err.Error(), ErrTooMuch.Error()) {
			t.Errorf("with %+v, got %v", in, err)
		}
	}
}

// cutShort ends what a guest reads after so many bytes.
type cutShort struct {
	io.Reader
	io.Writer
}

func TestAFailedPushChangesNothingOnTheHost(t *testing.T) {
	var inside Inside
	limit := int64(1 << 30)
	h, top := newHost(t, func(transfer wire.Transfer, channel io.ReadWriter) {
		if !transfer.Out && limit < 1<<30 {
			channel = cutShort{io.LimitReader(channel, limit), io.Discard}
		}
		inside.Serve(transfer, channel)
	})
	check(t, os.Mkdir(top+"/host/d", 0o755))
	check(t, os.WriteFile(top+"/host/d/f", []byte("old"), 0o644))
	check(t, h.Push())

	edited := bytes.Repeat([]byte("new"), 100_000)
	check(t, os.WriteFile(top+"/host/d/f", edited, 0o644))
	check(t, os.Chmod(top+"/host/d", 0o750))
	if limit = 100_000; h.Push() == nil {
		t.Fatal("the push was not cut short")
	}
	before := scan(t, top+"/host")
	_, err := h.Pull()
	check(t, err)
	if after := scan(t, top+"/host"); !slices.EqualFunc(before.Entries, after.Entries, tree.Entry.Same) {
		t.Errorf("the host had %+v, and has %+v", before.Entries, after.Entries)
	}
	limit = 1 << 30
	check(t, h.Push())
	if got, _ := os.ReadFile(top + "/guest/d/f"); !bytes.Equal(got, edited) {
		t.Errorf("the next push left %d bytes", len(got))
	}
}

func FuzzPull(f *testing.F) {
	f.Add(encode(f, record{Path: "keys"}, record{Path: "link", Kind: tree.Folder}, record{Path: "link/a", Kind: tree.File}, record{End: true}))
	f.Fuzz(func(t *testing.T, sent []byte) { _, _ = pullOf(t, sent) })
}
