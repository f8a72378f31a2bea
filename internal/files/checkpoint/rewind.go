//go:build unix

package checkpoint

import (
	"errors"
	"fmt"

	"github.com/cordon-sandbox/cordon/internal/base/hint"
	"github.com/cordon-sandbox/cordon/internal/files/tree"
)

// RootChange is a change beneath the root with the name Root. Old is the
// present state, and New the checkpoint's.
type RootChange struct {
	Root string
	tree.Change
}

// Preview returns what Rewind would change. An empty label means the newest
// checkpoint that was not taken by a rewind.
func (s Set) Preview(label string) (Checkpoint, []RootChange, error) {
	x, err := s.loadIndex()
	if err != nil {
		return Checkpoint{}, nil, err
	}
	r, wanted, latest, err := s.choose(x, label)
	if err != nil {
		return Checkpoint{}, nil, err
	}
	now, err := s.scan(latest, nil)
	if err != nil {
		return Checkpoint{}, nil, err
	}
	return r.Checkpoint, s.compare(now, wanted), nil
}

// Rewind takes the checkpoint undo, and then returns the roots to target.
func (s Set) Rewind(label string) (target, undo Checkpoint, changes []RootChange, err error) {
	x, err := s.open()
	if err != nil {
		return target, undo, nil, err
	}
	r, wanted, latest, err := s.choose(x, label)
	if err != nil {
		return target, undo, nil, err
	}
	number, err := x.newLabel("")
	if err != nil {
		return target, undo, nil, err
	}
	var steps []tree.Step
	plan := func(now snapshot, store *tree.Store) (err error) {
		changes = s.compare(now, wanted)
		steps, err = s.steps(changes, store)
		return err
	}
	if undo, err = s.take(x, request{label: number, previous: latest, target: r.ID, scanned: plan}); err != nil {
		return target, undo, nil, fmt.Errorf("cannot take the checkpoint that would undo the rewind: %w", err)
	}
	switch err = tree.Apply(s.journalDir(), "the rewind to "+r.Label, steps, s.Progress); {
	case errors.Is(err, tree.ErrDamaged):
		return target, undo, nil, damaged(err)
	case errors.Is(err, tree.ErrChanged):
		return target, undo, nil, hint.Wrap(err, "stop whatever is writing there, or remove that path, and rewind again")
	case err != nil:
		return target, undo, nil, s.explain(err)
	}
	return r.Checkpoint, undo, changes, nil
}

// choose finds a checkpoint, and loads it and the newest one.
func (s Set) choose(x *index, label string) (r record, wanted, latest snapshot, err error) {
	if r, err = x.find(label); err != nil {
		return r, nil, nil, err
	}
	if wanted, err = s.load(r); err != nil {
		return r, nil, nil, damaged(err)
	}
	if r.ID == x.nextID()-1 {
		return r, wanted, wanted, nil
	}
	return r, wanted, s.latest(x), nil
}

func damaged(err error) error {
	return hint.Wrap(err, "no file was changed; rewind to another checkpoint")
}

// compare leaves alone a root that the checkpoint does not cover.
func (s Set) compare(now, wanted snapshot) (changes []RootChange) {
	for _, name := range s.names() {
		if m, covered := wanted[name]; covered {
			for _, c := range tree.Compare(now[name], m) {
				changes = append(changes, RootChange{name, c})
			}
		}
	}
	return changes
}

// steps groups changes by root. It checks the stored copy of each file that
// will go, since an earlier checkpoint may have stored it and it is about to be the only one.
func (s Set) steps(changes []RootChange, store *tree.Store) (steps []tree.Step, err error) {
	for _, name := range s.names() {
		step := tree.Step{Root: s.Roots[name], Content: store.Content}
		var going []tree.Entry
		for _, c := range changes {
			if c.Root != name {
				continue
			}
			if step.Changes = append(step.Changes, c.Change); c.Old.Kind == tree.File {
				going = append(going, c.Old)
			}
		}
		if err := store.Ensure(step.Root, going); err != nil {
			return nil, err
		}
		steps = append(steps, step)
	}
	return steps, nil
}
