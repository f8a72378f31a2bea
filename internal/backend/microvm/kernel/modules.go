//go:build unix

package kernel

import (
	"bytes"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/cordon-sandbox/cordon/internal/base/hint"
	"github.com/cordon-sandbox/cordon/internal/base/paths"
)

// builtinList names the modules that are part of the kernel itself.
const builtinList = "modules.builtin"

type module struct {
	name    string
	content []byte
}

// moduleName returns the name of the module in a file, such as 9p for 9p.ko.xz.
func moduleName(file string) (name string, isModule bool) {
	name, packing, found := strings.Cut(filepath.Base(file), ".ko")
	return strings.ReplaceAll(name, "-", "_"), found && slices.Contains([]string{"", ".xz", ".zst", ".gz"}, packing)
}

// gatherer puts modules in the order to load them.
type gatherer struct {
	Job
	release string
	files   map[string]string
	// settled holds the modules that are built in, or taken already.
	settled map[string]bool
	taken   []module
}

// gather returns the modules beneath folder that a machine needs, each after those that it needs.
func (j Job) gather(folder, release string) ([]module, error) {
	g := &gatherer{Job: j, release: release, files: map[string]string{}, settled: map[string]bool{}}
	if err := filepath.WalkDir(paths.Real(folder), g.note); err != nil {
		return nil, hint.Wrap(fmt.Errorf("reading the kernel's modules: %w", err), "name their folder with --modules")
	}
	// Some kernels have these built in without listing them, or do without them.
	optional := slices.DeleteFunc([]string{"unix", "9pnet_fd", "overlay"}, func(name string) bool {
		return g.files[name] == ""
	})
	for _, name := range append([]string{"virtio_mmio", "virtio_console", "9p", "tcp_diag"}, optional...) {
		if err := g.take(name); err != nil {
			return nil, hint.Wrap(err,
				"use the distribution's generic kernel, with all of its own modules; cloud kernels often lack 9p")
		}
	}
	return g.taken, nil
}

func (g *gatherer) note(file string, entry fs.DirEntry, err error) error {
	if err != nil {
		return err
	}
	if name, isModule := moduleName(file); isModule {
		g.files[name] = file
	} else if entry.Name() == builtinList {
		list, err := os.ReadFile(file)
		for line := range strings.FieldsSeq(string(list)) {
			name, _ = moduleName(line)
			g.settled[name] = true
		}
		return err
	}
	return nil
}

// take reads what a module needs from the module itself, since a package has no modules.dep.
func (g *gatherer) take(name string) error {
	if g.settled[name] {
		return nil
	}
	if g.settled[name] = true; g.files[name] == "" {
		return fmt.Errorf("the kernel %s has no module %s", g.release, name)
	}
	content, err := os.ReadFile(g.files[name])
	if err == nil {
		content, err = g.expand(content)
	}
	if err != nil {
		return fmt.Errorf("reading the module %s: %w", name, err)
	}
	if release, _, _ := strings.Cut(moduleInfo(content, "vermagic"), " "); release != g.release {
		return fmt.Errorf("the module %s is for the kernel %q, not for %s", name, release, g.release)
	}
	for needed := range strings.FieldsFuncSeq(moduleInfo(content, "depends"), func(r rune) bool { return r == ',' }) {
		if err := g.take(strings.ReplaceAll(needed, "-", "_")); err != nil {
			return err
		}
	}
	g.taken = append(g.taken, module{name, content})
	return nil
}

func moduleInfo(content []byte, key string) string {
	_, rest, _ := bytes.Cut(content, []byte(key+"="))
	value, _, _ := bytes.Cut(rest, []byte{0})
	return string(value)
}
