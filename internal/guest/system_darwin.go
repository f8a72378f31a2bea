package guest

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"

	"github.com/cordon-sandbox/cordon/internal/policy"
	"github.com/cordon-sandbox/cordon/internal/wire"
)

// system is empty: on macOS the guest starts behind the wall, and commands inherit that.
type system struct{}

func isUnsupported(error) bool { return false }

func (g *guest) prepare() error {
	if g.setup.Watchdog != (policy.Limits{}) {
		return errors.New("limits cannot be enforced on macOS")
	}
	return nil
}

func (*guest) buildWall(setup *wire.Setup) error {
	return errors.New("the " + string(setup.Wall) + " wall needs Linux")
}

func (*guest) confined(_ *wire.Exec, _ []int, start func() error) error { return start() }

func (*guest) standBy()                       {}
func (*guest) processCeiling(*wire.Exec) int  { return 0 }
func (*guest) watchLimits(*job) func() string { return func() string { return "" } }

// passInbound refuses, as servers listen on the host's own loopback.
func (*guest) passInbound(_ wire.Inbound, channel *wire.Channel) {
	_ = wire.Send(channel, wire.Event{})
}

// openSelf only fills the launcher's descriptor: macOS runs programs by path alone.
func (g *guest) openSelf() (int, error) {
	return unix.Open(os.DevNull, unix.O_RDONLY|unix.O_CLOEXEC, 0)
}

// launcherPath is empty if it is unknown, and the start then fails.
func launcherPath() string {
	path, _ := os.Executable()
	return path
}
