//go:build unix

package cordon

import (
	"errors"
	"os"
	"path/filepath"
	"runtime"

	"github.com/cordon-sandbox/cordon/internal/approval"
	"github.com/cordon-sandbox/cordon/internal/backend"
	"github.com/cordon-sandbox/cordon/internal/backend/native"
	"github.com/cordon-sandbox/cordon/internal/compose"
	"github.com/cordon-sandbox/cordon/internal/config"
	"github.com/cordon-sandbox/cordon/internal/hint"
	"github.com/cordon-sandbox/cordon/internal/paths"
	"github.com/cordon-sandbox/cordon/internal/policy"
	"github.com/cordon-sandbox/cordon/internal/state"
	"github.com/cordon-sandbox/cordon/internal/supervisor"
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
	if dir, err = filepath.Abs(dir); err != nil {
		return nil, hint.Wrap(err, "change to a folder that exists")
	}
	r := &request{host: host, dir: paths.Real(dir)}
	if r.settings, err = config.Load(config.Settings(options), r.dir, host); err != nil {
		return nil, err
	}
	if !paths.Within(r.dir, r.settings.Workspace) {
		r.dir = r.settings.Workspace
	}
	if r.saved, err = r.store().List(); err != nil {
		return nil, err
	}
	for _, saved := range r.saved {
		if saved.Op == string(policy.Read) || saved.Op == string(policy.Write) {
			r.mode.Granted = append(r.mode.Granted, saved.Rule("saved grant "+saved.ID))
		} else if saved.Op == string(policy.Connect) {
			r.mode.GrantedHosts = append(r.mode.GrantedHosts, saved.Target)
		}
	}
	r.tiers, err = native.Tiers(os.Getenv(native.TierVariable))
	return r, err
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
func (r *request) boot(tier backend.Backend, log *os.File) (backend.Guest, *compose.Plan, error) {
	var guest backend.Guest
	started := make(chan error, 1)
	go func() {
		var err error
		guest, err = tier.Start(backend.Options{Net: r.settings.EffectiveNet(), ThrowAway: r.mode.ThrowAway, Log: log})
		started <- err
	}()
	// The guest's start is the longer path, so it gets this thread first.
	runtime.Gosched()
	plan, err := compose.New(r.settings, r.host, tier.Describe(), r.mode)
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
