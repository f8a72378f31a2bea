//go:build unix

package manage

import (
	"context"
	"errors"
	"fmt"

	"github.com/cordon-sandbox/cordon/internal/base/hint"
)

// Remove stops the sandbox and deletes its private files and checkpoints.
// Without force it refuses to lose staged changes.
func (s Sandbox) Remove(ctx context.Context, force bool) error {
	if _, err := s.Home.Load(); err != nil && force && s.Home.Exists() {
		h, err := s.hold(ctx)
		if err != nil {
			return err
		}
		defer h.lock.Close()
		return h.remove()
	}
	return s.managed(ctx, func(h *held) error {
		if h.isStaged() && !force {
			if changes, err := h.changes(nil); err != nil || len(changes) > 0 {
				return hint.Wrap(errors.Join(fmt.Errorf("the sandbox %q has staged changes", s.Home.Name), err),
					"apply or discard them first, or remove it with --force")
			}
		}
		return h.remove()
	})
}

func (h *held) remove() error {
	if err := h.stop(); err != nil {
		return err
	}
	return h.Home.Remove()
}

// RemoveIfSpent removes a staged sandbox that is not kept, does not run and holds no change.
func (s Sandbox) RemoveIfSpent(ctx context.Context) (left bool, err error) {
	if s.Home.Exists() {
		err = s.managed(ctx, func(h *held) error {
			if h.record.Settings.Keep || !h.record.Settings.Stage || h.running {
				return nil
			}
			if changed, err := h.stage().Changed(); changed || err != nil {
				return err
			}
			return h.Home.Remove()
		})
	}
	return s.Home.Exists(), err
}

// Retire is for a keeper that has been idle for long enough. Unless the sandbox is in someone's
// hands it calls end, and then removes the sandbox if that holds no staged changes.
func (s Sandbox) Retire(ctx context.Context, end func()) (retired bool) {
	release, unheld := s.Home.Unheld()
	if !unheld {
		return false
	}
	defer release()
	end()
	record, err := s.Home.Load()
	if err != nil {
		return true
	}
	if h := (&held{Sandbox: s, ctx: ctx, record: record}); h.isStaged() {
		if changes, err := h.changes(nil); err != nil || len(changes) > 0 {
			return true
		}
	}
	_ = s.Home.Remove()
	return true
}
