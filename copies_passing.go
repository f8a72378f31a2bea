//go:build unix

package cordon

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/cordon-sandbox/cordon/internal/backend/engine"
	"github.com/cordon-sandbox/cordon/internal/base/hint"
)

// passingKind is the kind of lease on a stage that only lasts for a run.
const passingKind = "passing-stage"

// startPassing runs the command under a name and on a stage that the user did
// not ask for. Both are removed afterwards, unless changes had to stay there.
func (r *run) startPassing() (*attempt, error) {
	s, err := locate(r.name)
	if err != nil {
		return nil, err
	}
	engine.Sweep(r.host, passingKind, func(name string) bool {
		_, err := removeIfSpent(name, true)
		return err == nil
	})
	if s.home.Exists() {
		return nil, hint.Wrap(fmt.Errorf("%w named %q", ErrExists, r.name), "remove it with `cordon rm`, or choose another name")
	}
	lease, err := engine.NewLease(r.host, passingKind, r.name)
	if err != nil {
		return nil, err
	}
	generated := r.settings.Name == ""
	r.passing, r.settings.Name, r.settings.Stage = true, r.name, true
	finish := func(err error) error {
		r.release()
		// A denial is not guessed at: the stage to run again on is going.
		r.output = nil
		_, removeErr := removeIfSpent(r.name, generated)
		return cmp.Or(err, errors.Join(removeErr, lease.End(true)))
	}
	started, err := r.startNamed()
	if err != nil {
		return nil, finish(err)
	}
	return &attempt{signal: started.signal, wait: func() error { return finish(started.wait()) }}, nil
}

// removeIfSpent removes a staged sandbox that is not kept, does not run and
// holds no change. A name that was generated is forgotten too.
func removeIfSpent(name string, generated bool) (left bool, err error) {
	s, err := locate(name)
	if err != nil {
		return false, err
	}
	if s.home.Exists() {
		err = s.managed(func() error {
			if s.record.Settings.Keep || !s.record.Settings.Stage || s.home.Running() {
				return nil
			}
			if changed, err := s.stage().Changed(); changed || err != nil {
				return err
			}
			return s.home.Remove()
		})
	}
	if left = s.home.Exists(); generated && !left {
		s.home.Forget()
	}
	return left, err
}
