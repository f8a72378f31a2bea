//go:build unix

package cordon

import (
	"fmt"
	"io"

	"github.com/cordon-sandbox/cordon/internal/base/hint"
	"github.com/cordon-sandbox/cordon/internal/files/stage"
	"github.com/cordon-sandbox/cordon/internal/plan/compose"
	"github.com/cordon-sandbox/cordon/internal/policy"
)

type (
	// Change is one path that a staged sandbox has changed.
	Change = stage.Change
	// Applied says what became of the changes: Conflicts are paths that the
	// user changed meanwhile, and Withheld are protected ones that got no yes.
	Applied = stage.Result
)

func (s *Sandbox) stage() stage.Stage {
	return stage.Stage{Dir: s.home.Stage(), Workspace: s.record.Settings.Workspace, Progress: s.Progress}
}

func (s *Sandbox) isStaged() bool {
	return s.record.Settings.Stage || worksOnCopies(&s.record.Settings)
}

func (s *Sandbox) ensureStage() error {
	if !s.isStaged() || s.stage().Exists() {
		return nil
	}
	return s.stage().Create()
}

// protects judges the real workspace as the watch would, with no grant counted:
// a yes to a write in the copy is no yes to the host's running it.
func (s *Sandbox) protects() (stage.Protects, error) {
	if !s.isStaged() {
		return nil, hint.Wrap(fmt.Errorf("the sandbox %q writes straight to its workspace", s.home.Name), "only one that was made with --stage holds changes back")
	}
	r, err := s.request()
	if err != nil {
		return nil, err
	}
	composed, err := r.compose(r.tiers[0])
	if err != nil {
		return nil, err
	}
	p := *composed.Policy
	p.Rules = []policy.Rule{{Path: p.Workspace, Writable: true}}
	return protectsUnder(&p, composed), s.ensureStage()
}

func protectsUnder(p *policy.Policy, plan *compose.Plan) stage.Protects {
	repositories := plan.Repositories()
	return func(path string, kind policy.Kind) bool {
		return !p.MayWrite(policy.Target{Path: path, Kind: kind}, repositories).Allowed()
	}
}

func (s *Sandbox) changes(paths []string) ([]Change, error) {
	protects, err := s.protects()
	if err != nil {
		return nil, err
	}
	changes, err := s.stage().Changes(paths, protects)
	return append([]Change{}, changes...), err
}

// Changes lists the staged changes at or beneath paths, which are relative to
// the workspace. With none it lists them all.
func (s *Sandbox) Changes(paths ...string) (changes []Change, err error) {
	err = s.managed(func() (err error) {
		list := func() (err error) {
			changes, err = s.changes(paths)
			return err
		}
		if s.record.Settings.Keep && worksOnCopies(&s.record.Settings) {
			// A pause brings its changes back.
			return s.paused(list)
		}
		return list()
	})
	return changes, err
}

// WriteDiff writes changes as a unified diff.
func (s *Sandbox) WriteDiff(w io.Writer, changes []Change, colour bool) error {
	return s.stage().WriteDiff(w, changes, colour)
}

// Apply writes the staged changes at or beneath paths to the real workspace.
// approve is asked about each protected path, and nil approves none.
func (s *Sandbox) Apply(approve func(Change) bool, paths ...string) (applied Applied, err error) {
	err = s.managed(func() error {
		protects, err := s.protects()
		if err != nil {
			return err
		}
		apply := func() (err error) {
			applied, err = s.stage().Apply(paths, protects, approve)
			return err
		}
		if s.record.Settings.Keep {
			return s.paused(apply)
		}
		return apply()
	})
	return applied, err
}

// Discard drops the staged changes. A kept sandbox is stopped, and starts again
// from a fresh copy of the workspace. Any other is removed.
func (s *Sandbox) Discard() error {
	return s.managed(func() error {
		if !s.isStaged() {
			_, err := s.protects()
			return err
		}
		if err := s.stop(); err != nil {
			return err
		}
		if s.record.Settings.Keep {
			return s.stage().Discard()
		}
		return s.home.Remove()
	})
}

// Workspace is the folder that the sandbox works on.
func (s *Sandbox) Workspace() string { return s.record.Settings.Workspace }
