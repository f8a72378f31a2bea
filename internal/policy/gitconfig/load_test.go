//go:build unix

package gitconfig

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
)

func makeTree(t *testing.T, files map[string]string) string {
	t.Helper()
	dir, err := filepath.EvalSymlinks(t.TempDir())
	must(t, err)
	for name, content := range files {
		must(t, os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o700))
		must(t, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600))
	}
	return dir
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestLoad(t *testing.T) {
	home := makeTree(t, map[string]string{
		"repo/config": "[x]v=1\n[include]path=~/a\npath=absent\npath=fifo\npath=huge\n" +
			"[includeIf \"onbranch:never\"]path=link/../b\n[x]v=4",
		"a":          "[x]v=2\n[include]path=a",
		"deep/b":     "[x]v=3\n[broken",
		"deep/er/f":  "",
		"repo/huge":  "[x]v=huge\n",
		"repo/other": "[x]v=other",
	})
	must(t, syscall.Mkfifo(home+"/repo/fifo", 0o600))
	must(t, os.Symlink("../deep/er", home+"/repo/link"))
	must(t, os.Truncate(home+"/repo/huge", maxLoadSize+1))

	entries, included := Load(home+"/repo/config", home)
	var values []string
	for _, e := range entries {
		if e.Name() == "x.v" {
			values = append(values, e.Value)
		}
	}
	if want := []string{"1", "2", "3", "4"}; !slices.Equal(values, want) {
		t.Errorf("values = %q, want %q", values, want)
	}
	want := []string{home + "/a", home + "/repo/absent", home + "/repo/fifo", home + "/repo/huge", home + "/deep/b"}
	if !slices.Equal(included, want) {
		t.Errorf("included = %q, want %q", included, want)
	}
}

func TestLoadBoundsFanOut(t *testing.T) {
	files := map[string]string{}
	for i := range 20 {
		files[fmt.Sprint(i)] = strings.Repeat(fmt.Sprintf("[include]path=%d\n", i+1), 10)
	}
	dir := makeTree(t, files)
	entries, included := Load(dir+"/0", dir)
	if len(included) != maxDepth+1 || len(entries) > 10*(maxFiles+1) {
		t.Errorf("%d files and %d entries", len(included), len(entries))
	}
}
