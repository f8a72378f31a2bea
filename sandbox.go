//go:build unix

package cordon

import (
	"errors"
	"os"
	"path/filepath"
	"runtime"

	"github.com/cordon-sandbox/cordon/internal/backend"
	"github.com/cordon-sandbox/cordon/internal/backend/native"
	"github.com/cordon-sandbox/cordon/internal/compose"
	"github.com/cordon-sandbox/cordon/internal/config"
	"github.com/cordon-sandbox/cordon/internal/hint"
	"github.com/cordon-sandbox/cordon/internal/paths"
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
	r.tiers, err = native.Tiers(os.Getenv(native.TierVariable))
	return r, err
}

// firstAvailable calls use on each tier until this host can run one.
func (r *request) firstAvailable(use func(backend.Backend) error) error {
	if os.Getenv(compose.SandboxVariable) != "" {
		return hint.Wrap(errors.New("this is already inside a Cordon sandbox, where a second one could enforce nothing of its own"),
			"run the command directly: the outer policy holds for it")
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

// open builds a sandbox on one tier. adjust may change the plan first.
func (r *request) open(tier backend.Backend, log *os.File, adjust func(*compose.Plan) error) (*supervisor.Sandbox, *compose.Plan, error) {
	var guest backend.Guest
	started := make(chan error, 1)
	go func() {
		var err error
		guest, err = tier.Start(backend.Options{Net: r.settings.EffectiveNet(), Log: log})
		started <- err
	}()
	// The guest's start is the longer path, so it gets this thread first.
	runtime.Gosched()
	plan, err := compose.New(r.settings, r.host, tier.Describe())
	if err == nil {
		err = adjust(plan)
	}
	if startErr := <-started; startErr != nil {
		return nil, nil, startErr
	}
	if err != nil {
		return nil, nil, errors.Join(err, supervisor.Abandon(guest))
	}
	sandbox, err := supervisor.Open(guest, plan.Setup, plan.Caches.Seed)
	return sandbox, plan, err
}
