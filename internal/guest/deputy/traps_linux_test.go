package deputy

import (
	"errors"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/cordon-sandbox/cordon/internal/policy"
	"github.com/cordon-sandbox/cordon/internal/proto/wire"
	"github.com/cordon-sandbox/cordon/internal/sys/linux"
	"github.com/cordon-sandbox/cordon/internal/sys/seccomp"
)

func TestNoListenerFollowsTheDeputys(t *testing.T) {
	d := &Deputy{setup: &wire.Setup{Wall: wire.Mounts, Policy: &policy.Policy{}}}
	filter, err := seccomp.Compile(d.Rules())
	if err != nil {
		t.Fatal(err)
	}
	outcomes := make(chan error)
	linux.OnOwnThread(func() {
		_ = unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)
		for range 2 {
			listener, err := filter.Install()
			if err == nil {
				listener.Close()
			}
			outcomes <- err
		}
	})
	if first, second := <-outcomes, <-outcomes; first != nil || !errors.Is(second, seccomp.ErrNested) {
		t.Errorf("the first listener gave %v, and the second %v", first, second)
	}
}
