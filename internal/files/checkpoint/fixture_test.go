//go:build unix

package checkpoint

import (
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"strings"

	"pgregory.net/rapid"
)

func must(t rapid.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// fixture is a Set in a scratch folder, beside a folder that nothing may touch.
type fixture struct {
	Set
	t       rapid.TB
	base    string
	outside string
}

type cleaner interface {
	rapid.TB
	Cleanup(func())
}

func setAt(base string) Set {
	return Set{Dir: base + "/state", Roots: map[string]string{"workspace": base + "/workspace", "tmp": base + "/tmp"}}
}

func newFixture(t cleaner) *fixture {
	base, err := os.MkdirTemp("", "checkpoint-")
	must(t, err)
	t.Cleanup(func() { must(t, remove(base)) })
	f := &fixture{Set: setAt(base), t: t, base: base, outside: base + "/outside"}
	must(t, os.Mkdir(base+"/workspace", 0o755))
	must(t, os.Mkdir(base+"/tmp", 0o755))
	f.write("outside/a", "not the sandbox's")
	return f
}

func remove(path string) error {
	_ = filepath.WalkDir(path, func(path string, d fs.DirEntry, _ error) error {
		if d != nil && d.IsDir() {
			_ = os.Chmod(path, 0o700)
		}
		return nil
	})
	return os.RemoveAll(path)
}

func (f *fixture) path(name string) string { return filepath.Join(f.base, name) }

func (f *fixture) write(name, content string) {
	f.t.Helper()
	must(f.t, os.MkdirAll(filepath.Dir(f.path(name)), 0o755))
	must(f.t, os.WriteFile(f.path(name), []byte(content), 0o644))
}

func (f *fixture) take(label string) Checkpoint {
	f.t.Helper()
	taken, err := f.Take(label)
	must(f.t, err)
	return taken
}

func (f *fixture) rewind(label string) (undo Checkpoint) {
	f.t.Helper()
	_, undo, _, err := f.Rewind(label)
	must(f.t, err)
	return undo
}

func (f *fixture) labels() string {
	list, err := f.List()
	must(f.t, err)
	var labels []string
	for _, c := range list {
		labels = append(labels, c.Label)
	}
	return strings.Join(labels, " ")
}

// picture maps each path to its mode and content. It shares no code with package tree.
type picture map[string]string

func (f *fixture) picture() picture {
	p := picture{}
	for _, name := range []string{"workspace", "tmp", "outside"} {
		f.draw(p, name)
	}
	return p
}

func (f *fixture) draw(p picture, name string) {
	path := f.path(name)
	info, err := os.Lstat(path)
	must(f.t, err)
	mode := info.Mode()
	if mode.IsDir() && mode&0o500 != 0o500 || mode.IsRegular() && mode&0o400 == 0 {
		must(f.t, os.Chmod(path, 0o700))
		defer func() { must(f.t, os.Chmod(path, mode)) }()
	}
	p[name] = mode.String()
	switch {
	case mode.IsDir():
		entries, err := os.ReadDir(path)
		must(f.t, err)
		for _, entry := range entries {
			f.draw(p, name+"/"+entry.Name())
		}
	case mode.IsRegular():
		content, err := os.ReadFile(path)
		must(f.t, err)
		p[name] += string(content)
	case mode&fs.ModeSymlink != 0:
		target, err := os.Readlink(path)
		must(f.t, err)
		p[name] += target
	}
}

func (f *fixture) expect(want picture) {
	f.t.Helper()
	got := f.picture()
	both := maps.Clone(got)
	maps.Copy(both, want)
	var wrong []string
	for path := range both {
		if got[path] != want[path] {
			wrong = append(wrong, fmt.Sprintf("%q is %.40q, want %.40q", path, got[path], want[path]))
		}
	}
	if len(wrong) > 0 {
		f.t.Fatal(strings.Join(wrong, "\n"))
	}
}

func (f *fixture) stored() []string {
	files, err := filepath.Glob(f.storeDir() + "/*")
	must(f.t, err)
	return files
}
