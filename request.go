//go:build unix

package cordon

import (
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"slices"

	"github.com/cordon-sandbox/cordon/internal/ask/approval"
	"github.com/cordon-sandbox/cordon/internal/backend/native"
	"github.com/cordon-sandbox/cordon/internal/base/hint"
	"github.com/cordon-sandbox/cordon/internal/base/paths"
	"github.com/cordon-sandbox/cordon/internal/base/state"
	"github.com/cordon-sandbox/cordon/internal/core/kept"
	"github.com/cordon-sandbox/cordon/internal/core/supervisor"
	"github.com/cordon-sandbox/cordon/internal/plan/compose"
	"github.com/cordon-sandbox/cordon/internal/plan/config"
	"github.com/cordon-sandbox/cordon/internal/policy"
	"github.com/cordon-sandbox/cordon/internal/proto/backend"
)

// request is a set of options, merged with the user's config.
type request struct {
	host     state.Host
	settings *config.Loaded
	// dir is where commands start.
	dir   string
	tiers []backend.Backend
	saved []approval.Saved
	mode  compose.Mode
}

func newRequest(options Options, dir string) (*request, error) {
	host, err := state.Current()
	if err != nil {
		return nil, err
	}
	if dir, err = startingDir(dir); err != nil {
		return nil, err
	}
	r := &request{host: host, dir: dir}
	if r.settings, err = config.Load(config.Settings(options), r.dir, host); err != nil {
		return nil, err
	}
	if !paths.Within(r.dir, r.settings.Workspace) {
		r.dir = r.settings.Workspace
	}
	if options.Name != "" {
		if _, err := kept.HomeOf(host, options.Name); err != nil {
			return nil, err
		}
	}
	return r, r.complete(os.Getenv(native.TierVariable))
}

func startingDir(dir string) (string, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return "", hint.Wrap(err, "change to a folder that exists")
	}
	return paths.Real(dir), nil
}

// complete adds the saved answers, and the tiers to try.
func (r *request) complete(forcedTier string) (err error) {
	if r.saved, err = r.store().List(); err != nil {
		return err
	}
	rules, hosts := grantsOf(r.saved)
	r.mode.Granted, r.mode.GrantedHosts = unmoved(rules), hosts
	r.tiers, err = tiersOf(&r.settings.Settings, r.host, forcedTier)
	return err
}

func grantsOf(answers []approval.Saved) (rules []policy.Rule, hosts []string) {
	for _, saved := range answers {
		switch policy.Op(saved.Op) {
		case policy.Read, policy.Write:
			rules = append(rules, saved.Rule("saved grant "+saved.ID))
		case policy.Connect:
			hosts = append(hosts, saved.Target)
		}
	}
	return rules, hosts
}

// unmoved leaves out each grant that a link on its way would now move elsewhere.
func unmoved(rules []policy.Rule) []policy.Rule {
	return slices.DeleteFunc(slices.Clone(rules), func(r policy.Rule) bool { return paths.Real(r.Path) != r.Path })
}

func (r *request) compose(tier backend.Backend) (*compose.Plan, error) {
	return compose.New(r.settings, r.host, tier.Describe(), r.mode)
}

func (r *request) store() approval.Store {
	return approval.Store{Host: r.host, Workspace: r.settings.Workspace}
}

var errNested = hint.Wrap(errors.New("this is already inside a Cordon sandbox, where a second one could enforce nothing of its own"),
	"run the command directly: the outer policy holds for it")

// firstAvailable calls use on each tier until this host can run one.
func (r *request) firstAvailable(use func(backend.Backend) error) error {
	if os.Getenv(compose.SandboxVariable) != "" {
		return errNested
	}
	var reasons error
	for _, tier := range r.tiers {
		err := use(tier)
		if !errors.Is(err, backend.ErrUnavailable) {
			return err
		}
		reasons = errors.Join(reasons, err)
	}
	return hint.Wrap(reasons, "run `cordon doctor` to see how to mend this host")
}

// boot starts a guest on one tier, and works out its plan meanwhile.
func (r *request) boot(tier backend.Backend, options backend.Options) (backend.Guest, *compose.Plan, error) {
	options.Net, options.ThrowAway = r.settings.EffectiveNet(), r.mode.ThrowAway
	var guest backend.Guest
	started := make(chan error, 1)
	go func() {
		var err error
		guest, err = tier.Start(options)
		started <- err
	}()
	// The guest's start is the longer path, so it gets this thread first.
	runtime.Gosched()
	plan, err := r.compose(tier)
	if err == nil {
		err = plan.Prepare()
	}
	if startErr := <-started; startErr != nil {
		return nil, nil, startErr
	}
	if err != nil {
		return nil, nil, errors.Join(err, supervisor.Abandon(guest))
	}
	return guest, plan, nil
}
