package guest

import (
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"github.com/cordon-sandbox/cordon/internal/seccomp"
	"github.com/cordon-sandbox/cordon/internal/wire"
)

// A pod's guest is started by an exec, since the output of its first process
// would be logged. That process starts as a shell, through which commands could
// get at the network, so the guest has it become an anchor: undumpable, and
// alive for as long as the guest is.
const anchorSocket = "/.cordon/anchor"

// anchorLine stays open until the guest ends.
var anchorLine net.Conn

// enterPod reports whether this process has done its job already.
func enterPod() (finished bool, err error) {
	switch {
	case slices.Contains(os.Args, wire.AnchorArgument):
		return true, holdPod()
	case slices.Contains(os.Args, wire.PodArgument):
		return false, dropAnchor()
	}
	return false, nil
}

func holdPod() error {
	if err := unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0); err != nil {
		return err
	}
	outlastSignals()
	line, err := net.Dial("unix", anchorSocket)
	if err == nil {
		_, _ = io.Copy(io.Discard, line)
	}
	return err
}

func dropAnchor() error {
	listener, err := net.ListenUnix("unix", &net.UnixAddr{Name: anchorSocket})
	if err != nil {
		return err
	}
	defer listener.Close()
	// The shell may not have set its trap yet.
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); {
		if err := unix.Kill(1, unix.SIGUSR1); err != nil {
			return fmt.Errorf("signalling the pod's first process: %w", err)
		}
		_ = listener.SetDeadline(time.Now().Add(time.Second))
		if anchorLine, err = listener.Accept(); !os.IsTimeout(err) {
			return err
		}
	}
	return errors.New("the pod's first process does not answer")
}

// prepareSeal closes a pod's network where there is no deputy. A filter cannot
// read an address, so it refuses every Internet socket.
func (g *guest) prepareSeal() (err error) {
	switch g.setup.Seal {
	case wire.Unsealed:
		return nil
	case wire.SealWithGateway:
		return errors.New("with no deputy, this pod's network can only be closed altogether, so no host, port or secret can be allowed")
	}
	noNetwork := seccomp.On(unix.SYS_SOCKET, seccomp.Fail(unix.EACCES), seccomp.Equal(0, unix.AF_UNIX).Not(), seccomp.Equal(0, unix.AF_NETLINK).Not())
	g.filter, err = seccomp.Compile(slices.Concat([]seccomp.Rule{noNetwork}, refusals(g.setup), sharedHostRefusals()))
	return err
}

// sealThread puts the seal, if there is one, on the thread that starts a command.
func (g *guest) sealThread() error {
	if g.setup.Seal == wire.Unsealed {
		return nil
	}
	if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
		return err
	}
	return g.filter.Enforce()
}
