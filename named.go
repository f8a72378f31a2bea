//go:build unix

package cordon

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"reflect"
	"slices"
	"time"

	"github.com/cordon-sandbox/cordon/internal/backend/native"
	"github.com/cordon-sandbox/cordon/internal/base/hint"
	"github.com/cordon-sandbox/cordon/internal/base/paths"
	"github.com/cordon-sandbox/cordon/internal/base/state"
	"github.com/cordon-sandbox/cordon/internal/core/kept"
	"github.com/cordon-sandbox/cordon/internal/plan/config"
	"github.com/cordon-sandbox/cordon/internal/proto/backend"
)

// ErrExists means that a sandbox's name is taken.
var ErrExists = errors.New("there is already a sandbox")

// NewSandbox makes and starts the kept sandbox that options name, and runs
// nothing in it. Relative paths start at dir. warn may be nil.
func NewSandbox(ctx context.Context, dir string, options Options, warn func(message string)) (*Sandbox, error) {
	options.Keep = true
	r, err := (&Cmd{ctx: ctx, Dir: dir, Options: options, Warn: warn}).newRun()
	if err == nil {
		_, err = r.startNamed()
	}
	if err != nil {
		return nil, err
	}
	s, err := OpenSandbox(options.Name)
	if err == nil {
		s.Warn = warn
	}
	return s, err
}

// Hold keeps Options.IdleTimeout from removing the sandbox, until the result is
// closed or this process ends.
func (s *Sandbox) Hold() (io.Closer, error) { return s.home.Hold() }

// startNamed makes the sandbox that Keep or Stage asks for, and starts the command in it.
func (r *run) startNamed() (*attempt, error) {
	if r.settings.Name == "" {
		return nil, hint.Wrap(errors.New("--keep and --stage need a name to find the sandbox by"), "add --name NAME")
	}
	s, err := locate(r.settings.Name)
	if err != nil {
		return nil, err
	}
	s.Warn, s.Progress = r.cmd.Warn, r.cmd.Progress
	lock, err := s.home.Manage()
	if err != nil {
		return nil, err
	}
	unlock := func() { _ = lock.Close() }
	defer unlock()
	fresh := !s.home.Exists()
	started, err := r.startIn(s, unlock)
	if _, cannotRun := errors.AsType[*ExecError](err); err != nil && fresh && (!cannotRun || !r.settings.Keep) {
		// A sandbox that never ran would only stand in the way of its name.
		_ = s.stop()
		_ = s.home.Remove()
	}
	return started, err
}

func (r *run) startIn(s *Sandbox, unlock func()) (*attempt, error) {
	if err := r.claim(s); err != nil {
		return nil, err
	}
	if s.isStaged() {
		// Copying may take long, so what would fail afterwards is found first.
		r.mode.Stage = s.stage().Tree()
		if _, err := r.plan(); err != nil {
			return nil, err
		}
		if err := s.ensureStage(); err != nil {
			return nil, err
		}
	}
	if r.settings.Keep {
		if preparer, prepares := r.tiers[0].(backend.Preparer); prepares {
			if err := preparer.Prepare(backend.Options{Context: r.cmd.ctx, Name: r.name, Progress: r.cmd.EngineOutput}); err != nil {
				return nil, err
			}
		}
		if err := s.start(); err != nil || len(r.cmd.Args) == 0 {
			return nil, err
		}
		unlock()
		return r.startAttached(s)
	}
	live, err := s.home.Occupy()
	if err != nil {
		return nil, err
	}
	r.release = func() { _ = live.Close() }
	started, err := r.startConfined()
	if err != nil {
		r.release()
	}
	return started, err
}

// claim writes the sandbox's record. A staged run may carry on from an earlier one.
func (r *run) claim(s *Sandbox) (err error) {
	created := time.Now().UTC()
	if s.home.Exists() {
		if s.record, err = s.home.Load(); err != nil {
			return err
		}
		before := s.record.Settings
		if before.Keep || !before.Stage || !r.settings.Stage || before.Workspace != r.settings.Workspace || s.home.Running() {
			return hint.Wrap(fmt.Errorf("%w named %q", ErrExists, s.home.Name),
				"run in it with `cordon exec "+s.home.Name+" -- COMMAND`, remove it with `cordon rm`, or choose another name")
		}
		if created, err = s.record.Created, s.recover(); err != nil {
			return err
		}
	} else if err := s.home.Remove(); err != nil {
		return err
	}
	s.record = &kept.Record{Created: created, Settings: *r.settings, Tier: os.Getenv(native.TierVariable)}
	if err := state.MakeDir(s.home.Temp()); err != nil {
		return err
	}
	return s.home.Save(s.record)
}

// request is what the sandbox was made with.
func (s *Sandbox) request() (*request, error) {
	settings := s.record.Settings
	for _, path := range slices.Concat(settings.Write, settings.Create, settings.Sockets) {
		if config.LeadsOut(path, settings.Workspace) {
			return nil, hint.Wrap(fmt.Errorf("%q was granted, and has since become a link out of the workspace", path), "remove the link")
		}
	}
	if info, err := os.Stat(settings.Workspace); err != nil || !info.IsDir() || paths.Real(settings.Workspace) != settings.Workspace {
		return nil, hint.Wrap(fmt.Errorf("the sandbox's workspace %q is gone", settings.Workspace), "put it back, or remove the sandbox")
	}
	r := &request{host: s.host, settings: &settings, dir: settings.Workspace}
	if r.mode.Temp = s.home.Temp(); s.isStaged() {
		r.mode.Stage = s.stage().Tree()
	}
	return r, r.complete(s.record.Tier)
}

// requestFor is the little that a client of the sandbox's keeper has to know.
func (s *Sandbox) requestFor(c *Cmd) (*request, error) {
	dir, err := startingDir(c.Dir)
	if err != nil {
		return nil, err
	}
	record := s.opened
	if c.line != nil {
		// The command rules are in the part that OpenSandbox leaves unread.
		if record, err = s.home.Load(); err != nil {
			return nil, err
		}
	}
	settings, o := record.Settings, c.Options
	given, err := config.Check(config.Settings{
		Ask: o.Ask, AskWith: o.AskWith, AskTimeout: o.AskTimeout, Require: o.Require, Timeout: o.Timeout, Env: o.Env,
	}, settings.Workspace, s.host)
	if err != nil {
		return nil, err
	}
	if given.AskWith != settings.AskWith && given.AskWith != "" && paths.Within(given.AskWith, settings.Workspace) {
		return nil, hint.Wrap(errors.New("--ask-with names a program that the sandbox can rewrite"), "move it out of the workspace")
	}
	if !reflect.ValueOf(given).IsZero() {
		settings.Settings = given.Over(settings.Settings)
	}
	settings.Name, settings.Workspace, settings.Stage = s.home.Name, record.Settings.Workspace, record.Settings.Stage
	r := &request{host: s.host, settings: &settings, dir: dir}
	if c.line != nil {
		r.saved, err = r.store().List()
	}
	return r, err
}
