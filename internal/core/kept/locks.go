//go:build unix

package kept

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/cordon-sandbox/cordon/internal/base/lock"
	"github.com/cordon-sandbox/cordon/internal/base/state"
	"github.com/cordon-sandbox/cordon/internal/base/waiting"
)

// A sandbox's locks lie beside its folder, so that removing that leaves them be.
const (
	manageLock = "manage"
	liveLock   = "live"
	heldLock   = "held"
)

func (h Home) locks() string { return filepath.Join(filepath.Dir(h.Dir), ".locks") }

func (h Home) lockFile(name string) string { return filepath.Join(h.locks(), h.Name+"+"+name) }

func (h Home) take(ctx context.Context, name string, kind lock.Kind, what string) (*lock.File, error) {
	if err := state.MakeDir(h.locks()); err != nil {
		return nil, err
	}
	return h.lasting(lock.Take(ctx, h.lockFile(name), kind, what))
}

// lasting has a lock's file stay while the sandbox does. A process of the first release may be
// waiting on it, and would not notice that it had been removed.
func (h Home) lasting(taken *lock.File, err error) (*lock.File, error) {
	if err == nil {
		taken.KeepFile = h.hasFolder
	}
	return taken, err
}

func (h Home) hasFolder() bool {
	_, err := os.Lstat(h.Dir)
	return !errors.Is(err, fs.ErrNotExist)
}

// Manage waits for the sole right to start, stop or change the sandbox.
func (h Home) Manage(ctx context.Context) (*lock.File, error) {
	return h.take(ctx, manageLock, lock.Exclusive, "another cordon command to finish with the sandbox "+h.Name)
}

// Occupy marks the sandbox as running. The caller has checked that it is not.
func (h Home) Occupy(ctx context.Context) (*lock.File, error) {
	return h.take(ctx, liveLock, lock.Exclusive, "the sandbox "+h.Name+" to stop")
}

// Hold keeps the sandbox from counting as idle.
func (h Home) Hold(ctx context.Context) (*lock.File, error) {
	return h.take(ctx, heldLock, lock.Shared, "the idle sandbox "+h.Name+" to be removed")
}

// Unheld returns, if nobody holds or manages the sandbox, the sole right to do either.
func (h Home) Unheld() (release func(), ok bool) {
	if !h.hasFolder() {
		// Someone has deleted Cordon's state, and its locks with it.
		return func() {}, true
	}
	held, err := h.lasting(lock.TryTake(h.lockFile(heldLock), lock.Exclusive))
	if err != nil {
		return nil, false
	}
	managed, err := h.lasting(lock.TryTake(h.lockFile(manageLock), lock.Exclusive))
	if err != nil {
		_ = held.Close()
		return nil, false
	}
	return func() { _, _ = managed.Close(), held.Close() }, true
}

// Running reports whether a supervisor occupies the sandbox.
func (h Home) Running() (bool, error) {
	running, err := lock.IsHeld(h.lockFile(liveLock))
	if err != nil {
		return false, fmt.Errorf("cannot tell whether the sandbox %q is running: %w", h.Name, err)
	}
	return running, nil
}

// supervisor names the process that occupies the sandbox.
func (h Home) supervisor() string {
	return "the supervisor of the sandbox " + h.Name + lock.HolderOf(h.lockFile(liveLock))
}

// AwaitStop reports whether the sandbox stops running within limit.
func (h Home) AwaitStop(ctx context.Context, limit time.Duration) (stopped bool, err error) {
	if running, err := h.Running(); err != nil || !running || limit == 0 {
		return err == nil && !running, err
	}
	what := h.supervisor() + " to end"
	ctx, end := waiting.For(ctx, what)
	defer end()
	for deadline := time.Now().Add(limit); time.Now().Before(deadline); time.Sleep(2 * time.Millisecond) {
		if ctx.Err() != nil {
			return false, waiting.GaveUp(ctx, what)
		}
		if running, err := h.Running(); err != nil || !running {
			return err == nil, err
		}
	}
	return false, nil
}

// sweepLocks removes the files that killed holders have left for names which are no sandbox's.
func (h Home) sweepLocks() {
	entries, _ := os.ReadDir(h.locks())
	for _, entry := range entries {
		name, _, _ := strings.Cut(entry.Name(), "+")
		if (Home{Dir: filepath.Join(filepath.Dir(h.Dir), name)}).hasFolder() {
			continue
		}
		if stray, err := lock.TryTake(filepath.Join(h.locks(), entry.Name()), lock.Exclusive); err == nil {
			_ = stray.Close()
		}
	}
}
