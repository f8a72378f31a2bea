//go:build unix

package cordon

import (
	"cmp"
	"errors"

	"github.com/cordon-sandbox/cordon/internal/backend/container"
	"github.com/cordon-sandbox/cordon/internal/backend/kube"
	"github.com/cordon-sandbox/cordon/internal/backend/lxc"
	"github.com/cordon-sandbox/cordon/internal/backend/microvm"
	"github.com/cordon-sandbox/cordon/internal/backend/native"
	"github.com/cordon-sandbox/cordon/internal/backend/seatbelt"
	"github.com/cordon-sandbox/cordon/internal/base/hint"
	"github.com/cordon-sandbox/cordon/internal/base/state"
	"github.com/cordon-sandbox/cordon/internal/plan/config"
	"github.com/cordon-sandbox/cordon/internal/proto/backend"
)

// tiersOf returns the tiers of the backend that settings name, best first.
func tiersOf(settings *config.Settings, host state.Host, forcedTier string) ([]backend.Backend, error) {
	switch cmp.Or(settings.Backend, config.DefaultBackend()) {
	case native.Name:
		return native.Tiers(forcedTier)

	case seatbelt.Name:
		return seatbelt.Tiers(settings), nil

	case container.Docker, container.Podman, container.GVisor:
		return container.Tiers(settings, host), nil

	case microvm.Name:
		return microvm.Tiers(settings, host)

	case lxc.Name:
		return lxc.Tiers(settings, host), nil

	case kube.Name:
		return kube.Tiers(settings, host), nil
	}
	return nil, hint.Wrap(errors.New("this build has no "+settings.Backend+" backend"), "use --backend native")
}
