package guest

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/cordon-sandbox/cordon/internal/deputy"
	"github.com/cordon-sandbox/cordon/internal/landlock"
	"github.com/cordon-sandbox/cordon/internal/linux"
	"github.com/cordon-sandbox/cordon/internal/seccomp"
	"github.com/cordon-sandbox/cordon/internal/state"
	"github.com/cordon-sandbox/cordon/internal/view"
	"github.com/cordon-sandbox/cordon/internal/wire"
)

var errNoDeputy = errors.New("the container has no Landlock or no seccomp notification")

// build makes the sandbox. No command can start unless all of it succeeds.
func (g *guest) build(setup *wire.Setup) (err error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.setup != nil || setup.Policy == nil {
		return errors.New("a sandbox is set up once, with a policy")
	}
	g.setup = setup
	defer close(g.built)
	// Commands run as the same user, and must not reach in through /proc.
	if err := unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0); err != nil {
		return err
	}
	if setup.Cgroups > 0 {
		if g.cgroups, err = g.descriptors.Receive(0); err != nil {
			return fmt.Errorf("receiving the cgroup: %w", err)
		}
	}
	if setup.Wall == wire.Engine {
		if err = errors.Join(g.buildShared(), g.openDoors()); err == nil {
			g.mediator = noDeputy{}
		}
		return err
	}
	if setup.Image && (landlock.ABI() == 0 || !seccomp.CanNotify()) {
		return errNoDeputy
	}
	d := deputy.New(setup, g)
	if g.filter, err = seccomp.Compile(slices.Concat(refusals(setup), d.Rules())); err != nil {
		return err
	}
	if setup.Wall == wire.Mounts {
		g.view, err = view.Build(setup.Policy, view.Options{ThrowAway: setup.ThrowAway, Temp: setup.Temp, Stage: setup.Stage})
	} else {
		err = g.buildShared()
	}
	if err == nil && g.managesNetwork() {
		err = raiseLoopback()
	}
	if err == nil {
		err = d.Attach(g.view)
	}
	if err == nil {
		g.deputy, g.mediator = d, d
	}
	return err
}

func raiseLoopback() error {
	socket, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer linux.Close(socket)
	request, err := unix.NewIfreq("lo")
	if err != nil {
		return err
	}
	request.SetUint16(unix.IFF_UP | unix.IFF_LOOPBACK | unix.IFF_RUNNING)
	if err := unix.IoctlIfreq(socket, unix.SIOCSIFFLAGS, request); err != nil {
		return fmt.Errorf("bringing up loopback: %w", err)
	}
	return nil
}

// buildShared prepares a sandbox that lives in the host's namespaces.
func (g *guest) buildShared() error {
	if g.setup.Wall == wire.Engine && os.Getpid() == 1 {
		// With no filter, a command could shed the marker.
		g.setup.Marker = 0
	} else if g.setup.Marker == 0 {
		return errors.New("a sandbox without a PID namespace needs a marker")
	}
	// Orphans must stay descendants, for the deputy to read their memory.
	if g.setup.Marker != 0 {
		if err := errors.Join(g.members().Join(), unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)); err != nil {
			return fmt.Errorf("marking the sandbox's processes: %w", err)
		}
	}
	if g.setup.Image {
		g.writeCopies()
	}
	if g.setup.Blanks != "" {
		if err := landlock.MakeBlanks(g.setup.Blanks); err != nil {
			return err
		}
	}
	if g.setup.Temp == "" {
		return nil
	}
	if err := os.Mkdir(g.setup.Temp, 0o700); err != nil && !g.setup.Kept && !g.setup.Image {
		g.setup.Temp = ""
		return fmt.Errorf("making the private temp folder: %w", err)
	}
	for _, file := range g.setup.TempFiles {
		// This replaces a link that an earlier command may have left there.
		if err := state.WriteFile(filepath.Join(g.setup.Temp, file.Path), file.Content); err != nil {
			return err
		}
	}
	return nil
}
