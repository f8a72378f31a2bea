//go:build unix

package mcpserver

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/cordon-sandbox/cordon"
	"github.com/cordon-sandbox/cordon/internal/base/hint"
	"github.com/cordon-sandbox/cordon/internal/base/paths"
	"github.com/cordon-sandbox/cordon/internal/core/kept"
	"github.com/cordon-sandbox/cordon/internal/plan/config"
)

// orphanTimeout is how long the sandbox outlives a server that was killed.
const orphanTimeout = 5 * time.Second

func (s *server) load() (*config.Loaded, error) {
	dir, err := os.Getwd()
	if err != nil {
		return nil, hint.Wrap(err, "change to a folder that exists")
	}
	return config.Load(config.Settings(s.Options), paths.Real(dir), s.host)
}

// open makes or finds the sandbox, and holds it until release.
func (s *server) open(ctx context.Context) (release func() error, err error) {
	options := s.Options
	if !options.Keep {
		options.Name = cmp.Or(options.Name, "mcp-"+strings.ToLower(rand.Text()[:8]))
		options.IdleTimeout = cmp.Or(options.IdleTimeout, orphanTimeout)
	}
	if s.chosen == nil {
		// This is for processes that outlive their call.
		options.Ask = config.AskQueue
	}
	s.staged = options.Stage
	if s.sandbox, err = cordon.NewSandbox(ctx, "", options, s.Warn); errors.Is(err, cordon.ErrExists) {
		err = s.reuse(err)
	}
	if err != nil {
		return nil, err
	}
	held, err := s.sandbox.Hold()
	if err != nil {
		return nil, err
	}
	return func() error { return errors.Join(s.leave(options.Name), held.Close()) }, nil
}

// reuse takes over the sandbox that has the name: under --keep, or to carry on
// from the staged changes that an earlier server left.
func (s *server) reuse(taken error) error {
	name := s.Options.Name
	home, err := kept.HomeOf(s.host, name)
	if err != nil {
		return err
	}
	record, err := home.Load()
	if err != nil {
		return err
	}
	made := record.Settings.Settings
	leftOver := s.Options.Stage && made.Stage && made.IdleTimeout > 0 && !home.Running()
	switch setting := firstDifference(config.Settings(s.Options), s.settings.Settings, made); {
	case !s.Options.Keep && !leftOver:
		return hint.Wrap(fmt.Errorf("%w named %q", cordon.ErrExists, name), "add --keep to use it, or choose another name")
	case made.Workspace != s.settings.Workspace:
		return hint.Wrap(fmt.Errorf("the sandbox %q works on %s, not on %s", name, made.Workspace, s.settings.Workspace), "choose another name")
	case !made.Keep:
		return taken
	case setting != "":
		return hint.Wrap(fmt.Errorf("the sandbox %q was made with another %s setting", name, setting),
			"leave that flag out, remove the sandbox with `cordon rm "+name+"`, or choose another name")
	}
	if s.sandbox, err = cordon.OpenSandbox(name); err != nil {
		return err
	}
	s.sandbox.Warn, s.staged = s.Warn, made.Stage
	s.settings.Timeout = cmp.Or(s.Options.Timeout, made.Timeout, s.settings.Timeout)
	return nil
}

// firstDifference names a setting that flags give, and that a sandbox which was
// made earlier would not obey. wanted is flags, checked and merged with the config.
func firstDifference(flags, wanted, made config.Settings) string {
	ofTheServer := []string{"Name", "Keep", "Workspace", "Env", "Ask", "AskWith", "AskTimeout", "Require", "Timeout", "ExcludeTools", "OnlyTools", "Checkpoints"}
	for field, given := range reflect.ValueOf(flags).Fields() {
		spell := func(s config.Settings) string { return fmt.Sprint(reflect.ValueOf(s).FieldByIndex(field.Index)) }
		if !given.IsZero() && !slices.Contains(ofTheServer, field.Name) && spell(wanted) != spell(made) {
			return field.Name
		}
	}
	return ""
}

// leave removes the sandbox, unless it is to be kept or holds staged changes.
func (s *server) leave(name string) error {
	if s.Options.Keep {
		return nil
	}
	s.history.Lock()
	defer s.history.Unlock()
	if s.staged {
		if err := s.sandbox.Stop(); err != nil {
			return err
		}
		if changes, err := s.sandbox.Changes(); err != nil || len(changes) > 0 {
			s.Warn("the staged changes are kept; see `cordon diff " + name + "`, then `cordon apply " + name + "` or `cordon rm --force " + name + "`")
			return err
		}
	}
	return cordon.RemoveSandbox(name, false)
}
