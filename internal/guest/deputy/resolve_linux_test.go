package deputy

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/cordon-sandbox/cordon/internal/policy"
	"github.com/cordon-sandbox/cordon/internal/proto/wire"
	"github.com/cordon-sandbox/cordon/internal/sys/linux"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// ownCall returns a call whose caller is this process, so that the kernel can be asked the same.
func ownCall(t *testing.T, p *policy.Policy) *call {
	d := &Deputy{setup: &wire.Setup{Wall: wire.Landlock, Policy: p}}
	must(t, d.Attach(nil))
	c := &call{watch: &watch{Deputy: d}}
	c.Thread = uint32(os.Getpid())
	c.policy.Store(p)
	t.Cleanup(func() {
		c.closeHandles()
		linux.Close(d.hostRoot, d.proc)
	})
	return c
}

// openFolder makes a folder whose path holds no link, and opens it.
func openFolder(t *testing.T) (string, int) {
	path, err := filepath.EvalSymlinks(t.TempDir())
	must(t, err)
	fd, err := unix.Open(path, unix.O_PATH|unix.O_CLOEXEC, 0)
	must(t, err)
	t.Cleanup(func() { linux.Close(fd) })
	return path, fd
}

// deputysAnswer is the path that a location leads to, or the error.
func deputysAnswer(c *call, l location, follow bool) string {
	defer c.closeHandles()
	e, err := c.lookUpTarget(l, follow)
	switch {
	case err != nil:
		return err.Error()
	case !e.exists:
		return unix.ENOENT.Error()
	}
	return e.path
}

func kernelsAnswer(t *testing.T, l location, follow bool) string {
	flags := unix.O_PATH | unix.O_CLOEXEC
	if !follow {
		flags |= unix.O_NOFOLLOW
	}
	fd, err := unix.Openat(l.dir, l.path, flags, 0)
	if err != nil {
		return err.Error()
	}
	defer linux.Close(fd)
	path, err := os.Readlink(linux.FDPath(fd))
	must(t, err)
	return path
}

func wantKernelsAnswer(t *testing.T, c *call, l location) (answer string) {
	t.Helper()
	for _, follow := range []bool{false, true} {
		answer = kernelsAnswer(t, l, follow)
		if got := deputysAnswer(c, l, follow); got != answer {
			t.Fatalf("%q, following: %t, gives %q, but the kernel says %q", l.path, follow, got, answer)
		}
	}
	return answer
}

// randomTree draws from few names, so that most paths meet something.
type randomTree struct {
	*rand.Rand
	top string
}

func (r randomTree) pick(from ...string) string { return from[r.IntN(len(from))] }

func (r randomTree) path() string {
	names := make([]string, 1+r.IntN(4))
	for i := range names {
		names[i] = r.pick("a", "b", "c", "..d", "a", "b", "c", "..", "..", ".")
	}
	return r.pick("", "", "", r.top+"/") + strings.Join(names, r.pick("/", "/", "//")) + r.pick("", "", "", "/")
}

func (r randomTree) fill(t *testing.T, folder string, depth int) {
	for _, name := range []string{"a", "b", "c", "..d"} {
		switch path, kind := filepath.Join(folder, name), r.IntN(8); {
		case kind < 3 && depth > 0:
			must(t, os.Mkdir(path, 0o700))
			r.fill(t, path, depth-1)
		case kind < 4:
			must(t, os.WriteFile(path, nil, 0o600))
		case kind < 7:
			must(t, os.Symlink(r.path(), path))
		}
	}
}

func TestPathsLeadWhereTheKernelSays(t *testing.T) {
	c, seen := ownCall(t, &policy.Policy{}), map[string]int{}
	for seed := range uint64(40) {
		top, dir := openFolder(t)
		tree := randomTree{rand.New(rand.NewPCG(seed, 0)), top}
		tree.fill(t, top, 2)
		for range 200 {
			answer := wantKernelsAnswer(t, c, location{dir: dir, path: tree.path()})
			if strings.HasPrefix(answer, top+"/") {
				answer = "found"
			}
			seen[answer]++
		}
	}
	for _, answer := range []string{"found", unix.ENOENT.Error(), unix.ENOTDIR.Error(), unix.ELOOP.Error()} {
		if seen[answer] < 100 {
			t.Errorf("only %d paths gave %q, which proves little", seen[answer], answer)
		}
	}
}

func TestLongChainsAndMagicLinks(t *testing.T) {
	c := ownCall(t, &policy.Policy{})
	top, dir := openFolder(t)
	must(t, os.WriteFile(top+"/0", nil, 0o600))
	for i := range 41 {
		must(t, os.Symlink(fmt.Sprint(i), fmt.Sprint(top, "/", i+1)))
	}
	for _, path := range []string{
		"40", "41", "", "/", "/../..", strings.Repeat("n", 256), linux.FDPath(dir) + "/3", linux.FDPath(dir) + "/../.",
		"/proc/self/root" + top + "/0", "/proc/self/cwd/.", fmt.Sprint("/dev/fd/", dir, "/0"),
	} {
		wantKernelsAnswer(t, c, location{dir: dir, path: path})
	}
	wantKernelsAnswer(t, c, location{dir: 1 << 20, path: "0"})
}

func TestANewNameIsFoundThroughADanglingLink(t *testing.T) {
	c := ownCall(t, &policy.Policy{})
	top, dir := openFolder(t)
	must(t, os.MkdirAll(top+"/a/b", 0o700))
	must(t, errors.Join(os.Symlink("a/b", top+"/deep"), os.Symlink("../new", top+"/a/b/link")))
	e, err := c.lookUpTarget(location{dir: dir, path: "deep/link"}, true)
	if err != nil || e.exists || e.path != top+"/a/new" {
		t.Errorf("want the absent a/new, got %+v and %v", e, err)
	}
	for _, path := range []string{"new/.", "new/../other", "deep/link/."} {
		if e, err := c.lookUpTarget(location{dir: dir, path: path}, true); !errors.Is(err, unix.ENOENT) {
			t.Errorf("%s could be made: %+v, %v", path, e, err)
		}
	}
}

func TestWhatHasNoPathIsLeftUnnamed(t *testing.T) {
	c := ownCall(t, &policy.Policy{})
	top, removed := openFolder(t)
	reader, writer, err := os.Pipe()
	must(t, errors.Join(err, writer.Close(), os.Remove(top)))
	defer reader.Close()
	pipe := int(reader.Fd())
	for _, l := range []location{{dir: removed, path: "x"}, {dir: pipe, self: true}, {path: linux.FDPath(pipe)}} {
		if e, err := c.lookUpTarget(l, true); !errors.Is(err, errUnnamed) {
			t.Errorf("%+v gave %+v and %v", l, e, err)
		}
	}
}

func TestDotDotLeavesAMountByItsInnerName(t *testing.T) {
	from, _ := openFolder(t)
	top, dir := openFolder(t)
	c := ownCall(t, &policy.Policy{Mounts: []policy.Mount{{From: from, To: top + "/to"}}})
	must(t, os.Symlink("../beside", from+"/link"))
	for path, host := range map[string]string{"to/x": from + "/x", "to/../x": top + "/x", "to/link": top + "/beside"} {
		if e, err := c.lookUpTarget(location{dir: dir, path: path}, true); err != nil || e.host != host {
			t.Errorf("%s gave %+v and %v, want %s", path, e, err, host)
		}
	}
}
