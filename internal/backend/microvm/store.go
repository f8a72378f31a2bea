//go:build unix

package microvm

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/cordon-sandbox/cordon/internal/backend/engine"
	"github.com/cordon-sandbox/cordon/internal/backend/microvm/kernel"
	"github.com/cordon-sandbox/cordon/internal/backend/microvm/qemu"
	"github.com/cordon-sandbox/cordon/internal/base/environ"
	"github.com/cordon-sandbox/cordon/internal/base/hint"
	"github.com/cordon-sandbox/cordon/internal/base/lock"
	"github.com/cordon-sandbox/cordon/internal/base/state"
)

// StoreVariable names a folder for the kernel and the saved boots, in place of Cordon's cache.
const StoreVariable = "CORDON_VM_DIR"

// store is the folder that holds the kernel, and a saved boot for each size of machine.
type store string

func storeOf(host state.Host) (store, error) {
	folder := cmp.Or(host.Env.Get(StoreVariable), filepath.Join(host.CacheDir(), "vm"))
	if !filepath.IsAbs(folder) {
		return "", hint.Wrap(fmt.Errorf("%s: %q is not an absolute path", StoreVariable, folder),
			"give the whole path, or unset it")
	}
	return store(folder), nil
}

func (s store) path(parts ...string) string { return filepath.Join(string(s), filepath.Join(parts...)) }

func (s store) kernel() string { return s.path("kernel") }
func (s store) boots() string  { return s.path("boots") }
func (s store) images() string { return s.path("images") }

// failureMark notes an accelerator that could be opened, but booted nothing.
func (s store) failureMark(accelerator string) string { return s.path(accelerator + "-fails") }

func (s store) hasFailed(accelerator string) bool {
	return qemu.Stamp(s.failureMark(accelerator)) != ""
}

// change runs work as the store's only writer, with an empty folder for what is half made.
func (s store) change(ctx context.Context, work func(scratch string) error) error {
	if err := state.MakeDir(string(s)); err != nil {
		return err
	}
	held, err := lock.Folder(ctx, string(s), "another cordon that is preparing a virtual machine in "+string(s))
	if err != nil {
		return err
	}
	defer held.Close()
	scratch := s.path("unfinished")
	if err := cmp.Or(os.RemoveAll(scratch), state.MakeDir(scratch)); err != nil {
		return err
	}
	return cmp.Or(work(scratch), os.RemoveAll(scratch))
}

// recipe is all that a saved boot depends on.
type recipe struct {
	machine qemu.Machine
	kernel  kernel.Kernel
	guest   string
}

func (s store) recipeFor(machine qemu.Machine, env environ.Env) (recipe, error) {
	guest, err := engine.StaticGuest(env)
	if err != nil {
		return recipe{}, err
	}
	k, err := kernel.Load(s.kernel())
	return recipe{machine, k, guest}, err
}

func (s store) bootFile(r recipe) string {
	identity := fmt.Sprintln(r.machine, qemu.Stamp(r.machine.Program), qemu.Processor(),
		r.kernel.Digest, qemu.Stamp(r.guest))
	return filepath.Join(s.boots(), state.Key(identity))
}

// pruneBoots keeps those that were used last.
func (s store) pruneBoots() {
	const kept = 4
	entries, _ := os.ReadDir(s.boots())
	used := func(entry os.DirEntry) time.Time {
		if info, err := entry.Info(); err == nil {
			return info.ModTime()
		}
		return time.Time{}
	}
	slices.SortFunc(entries, func(a, b os.DirEntry) int { return used(b).Compare(used(a)) })
	for _, entry := range entries[min(kept, len(entries)):] {
		_ = os.Remove(filepath.Join(s.boots(), entry.Name()))
	}
}
