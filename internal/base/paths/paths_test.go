//go:build unix

package paths

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"
)

func TestWithinAndBeneath(t *testing.T) {
	for _, c := range []struct {
		path, root      string
		within, beneath bool
	}{
		{"/a", "/a", true, false}, {"/a/b", "/a", true, true}, {"/ab", "/a", false, false},
		{"/a", "/a/b", false, false}, {"/a", "/", true, true}, {"/", "/", true, false},
	} {
		if within, beneath := Within(c.path, c.root), Beneath(c.path, c.root); within != c.within || beneath != c.beneath {
			t.Errorf("%+v: got %v and %v", c, within, beneath)
		}
	}
}

func TestChildUndoesSplit(t *testing.T) {
	for path, want := range map[string][2]string{"/": {"/", ""}, "/a": {"/", "a"}, "/a/b c": {"/a", "b c"}} {
		if folder, name := Split(path); [2]string{folder, name} != want || Child(folder, name) != path {
			t.Errorf("%s: split into %q and %q, joined as %q", path, folder, name, Child(folder, name))
		}
	}
}

func TestSpellings(t *testing.T) {
	for i, c := range [][2]string{
		{Rebase("/a/b", "/a", "/x"), "/x/b"},
		{Rebase("/a", "/a", "/"), "/"},
		{Rebase("/a", "/", "/x"), "/x/a"},
		{Absolute("~", "/base", "/home"), "/home"},
		{Absolute("~/a/", "/base", "/home"), "/home/a"},
		{Absolute("~a", "/base", "/home"), "/base/~a"},
		{Absolute("../a", "/base", "/home"), "/a"},
		{Absolute("//a/./b", "/base", "/home"), "/a/b"},
		{ForShell("/home/a b", "/home"), "~/'a b'"},
		{ForShell("/homely", "/home"), "/homely"},
		{ForShell("/a", "/"), "/a"},
	} {
		if c[0] != c[1] {
			t.Errorf("row %d: got %q, want %q", i, c[0], c[1])
		}
	}
}

func TestAShellReadsQuoteBack(t *testing.T) {
	for _, word := range []string{"", "plain", "a b", "it's", `"\`, "$HOME", "*", "~", "a\nb", "#", "{a,b}", "данные", "\xff"} {
		got, err := exec.Command("/bin/sh", "-c", "set -- "+Quote(word)+`; printf %s "$#:$1"`).Output()
		if err != nil || string(got) != "1:"+word {
			t.Errorf("%q came back as %q, %v", word, got, err)
		}
	}
}

func TestReal(t *testing.T) {
	root, err := filepath.EvalSymlinks(t.TempDir())
	if err == nil {
		err = os.MkdirAll(root+"/a/b", 0o700)
	}
	if err != nil {
		t.Fatal(err)
	}
	for name, target := range map[string]string{
		"relative": "a/b", "absolute": root + "/a", "chain": "relative", "dangling": "absent/x", "loop": "loop",
	} {
		if err := os.Symlink(target, root+"/"+name); err != nil {
			t.Fatal(err)
		}
	}
	// One resolver serves every row, so that its memory is tested too.
	var shared Resolver
	for path, want := range map[string]string{
		"/a/./b/": "/a/b", "/absolute/b": "/a/b", "/chain/new": "/a/b/new", "/relative/..": "/a",
		"/dangling/y": "/absent/x/y", "/absent/../chain": "/a/b", "/loop": "/loop",
	} {
		if fresh, remembered := Real(root+path), shared.Real(root+path); fresh != root+want || remembered != fresh {
			t.Errorf("%s: got %s, and from memory %s, want %s", path, fresh, remembered, root+want)
		}
	}
	var r Resolver
	r.Real(root + "/chain")
	if want := []string{root + "/chain", root + "/relative"}; !slices.Equal(r.Links, want) {
		t.Errorf("followed %v, want %v", r.Links, want)
	}
}
