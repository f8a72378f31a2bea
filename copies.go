//go:build unix

package cordon

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"strconv"
	"sync"

	"github.com/cordon-sandbox/cordon/internal/ask/approval"
	"github.com/cordon-sandbox/cordon/internal/backend/kube"
	"github.com/cordon-sandbox/cordon/internal/base/display"
	"github.com/cordon-sandbox/cordon/internal/base/hint"
	"github.com/cordon-sandbox/cordon/internal/core/supervisor"
	"github.com/cordon-sandbox/cordon/internal/files/mirror"
	"github.com/cordon-sandbox/cordon/internal/files/stage"
	"github.com/cordon-sandbox/cordon/internal/files/tree"
	"github.com/cordon-sandbox/cordon/internal/plan/compose"
	"github.com/cordon-sandbox/cordon/internal/plan/config"
	"github.com/cordon-sandbox/cordon/internal/policy"
	"github.com/cordon-sandbox/cordon/internal/proto/backend"
)

// worksOnCopies reports whether the backend's sandboxes are elsewhere. Their
// changes always pass through a stage, even when they are not to wait there.
func worksOnCopies(settings *config.Loaded) bool { return settings.Backend == kube.Name }

// copies keeps such a sandbox in step with the host. Nil is one that needs none of that.
type copies struct {
	plan  *compose.Plan
	stage stage.Stage
	// passing says that changes go on to the workspace, and the user's come in.
	passing bool

	mu     sync.Mutex
	mirror mirror.Host
	// left has the paths that could not come back, until there is someone to tell.
	left []string
	// told has the paths that the user knows to be held back.
	told map[string]bool
}

// copyIn gives a guest its files, if it has to be given them.
func (r *run) copyIn(guest backend.Guest, plan *compose.Plan, sandbox *supervisor.Sandbox) (*copies, error) {
	pod, remote := guest.(*kube.Guest)
	if !remote {
		return nil, nil
	}
	if err := sandbox.Ready(); err != nil {
		return nil, err
	}
	c := &copies{plan: plan, passing: r.passing || !r.settings.Stage, told: map[string]bool{}}
	c.stage = stage.Stage{Dir: filepath.Dir(r.mode.Stage), Workspace: r.settings.Workspace}
	c.mirror = mirror.Host{Roots: pod.Roots, Dial: sandbox.Transfer, Spool: filepath.Join(c.stage.Dir, "spool"), Commit: c.commit}
	if c.passing && plan.Setup.Kept {
		if err := c.stage.Refresh(); err != nil {
			return nil, err
		}
	}
	return c, c.mirror.Push()
}

// sendIn gives a kept sandbox what the user has changed since its last command.
func (c *copies) sendIn() error {
	if c == nil || !c.passing {
		return nil
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	// What was left running may have written too, and must not be overwritten.
	if err := c.pull(); errors.Is(err, mirror.ErrTooMuch) {
		// Only a command can make it less.
		return nil
	} else if err != nil {
		return err
	}
	if err := c.stage.Refresh(); err != nil {
		return err
	}
	return c.mirror.Push()
}

func (c *copies) pull() error {
	left, err := c.mirror.Pull()
	if c.left = append(c.left, left...); err != nil {
		return hint.Wrap(fmt.Errorf("the sandbox's changes did not come back: %w", err),
			"the workspace is untouched; keep large output outside it, as in /var/tmp, and run the command again")
	}
	return nil
}

// commit takes changes into the stage. A path that changes again is news again.
func (c *copies) commit(steps []tree.Step) error {
	for _, step := range steps {
		for _, change := range step.Changes {
			delete(c.told, change.Path)
		}
	}
	return c.stage.Commit(steps)
}

// bringBack takes the sandbox's changes. rules and grants say what has been
// allowed besides the policy, which is judged again, since the guest may lie.
// With a nil warn, what there is to tell waits for the next command.
func (c *copies) bringBack(rules []policy.Rule, grants []Grant, warn func(string)) error {
	if c == nil {
		return nil
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	err := c.pull()
	if c.tell(c.left, "is hidden or protected on the host, so the sandbox's own was not brought back", warn); warn != nil {
		c.left = nil
	}
	if err != nil || !c.passing {
		return err
	}
	allowed := c.plan.Policy.With(rules...)
	for _, grant := range grants {
		if grant.Op == string(policy.Write) {
			allowed = allowed.With(policy.Rule{Path: grant.Target, Writable: true, Source: policy.Approval})
		}
	}
	applied, err := c.stage.Apply(nil, protectsUnder(allowed, c.plan), nil)
	name := filepath.Base(filepath.Dir(c.stage.Dir))
	later := "cordon diff|apply|discard " + name
	if err != nil {
		return hint.Wrap(fmt.Errorf("the sandbox's changes could not be applied, and stay staged: %w", err), later)
	}
	c.tell(pathsOf(applied.Withheld), "is protected or read-only, so its change stays staged: "+later, warn)
	if c.tell(pathsOf(applied.Conflicts), "was changed in the workspace too, so the sandbox's change stays staged", warn) {
		return hint.Wrap(errors.New("not all of the sandbox's changes could be applied"), later)
	}
	return nil
}

// afterRun brings back what a command has changed if it came to an end, and returns the run's outcome.
func (c *copies) afterRun(outcome error, desk *approval.Desk, warn func(string)) error {
	if _, exited := errors.AsType[*ExitError](outcome); c == nil || outcome != nil && !exited {
		return outcome
	}
	_, grants := desk.Outcome()
	return cmp.Or(c.bringBack(nil, grants, warn), outcome)
}

// tell warns of those of paths that are news, and reports whether there were any.
func (c *copies) tell(paths []string, what string, warn func(string)) bool {
	const shown = 5
	count := 0
	for _, path := range paths {
		if warn == nil || c.told[path] {
			continue
		}
		if c.told[path], count = true, count+1; count <= shown {
			warn(display.Clean(path) + " " + what)
		}
	}
	if count > shown {
		warn("and so for " + strconv.Itoa(count-shown) + " more paths")
	}
	return count > 0
}

func pathsOf(changes []Change) []string {
	paths := make([]string, len(changes))
	for i, change := range changes {
		paths[i] = change.Path
	}
	return paths
}
