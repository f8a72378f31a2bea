package landlock

import (
	"cmp"
	"errors"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/cordon-sandbox/cordon/internal/policy"
	"github.com/cordon-sandbox/cordon/internal/sys/linux"
)

func TestOnlyAllowedDevicesTakeIoctls(t *testing.T) {
	if ABI() < abiDevices {
		t.Skip("this needs Linux 6.10")
	}
	ruleset, err := New(&policy.Policy{Rules: []policy.Rule{{Path: "/dev/null", Private: true}}}, false)
	if err != nil {
		t.Fatal(err)
	}
	defer ruleset.Close()
	control := func(device string) error {
		fd, err := unix.Open(device, unix.O_ACCMODE|unix.O_CLOEXEC, 0)
		if err == nil {
			defer linux.Close(fd)
			_, err = unix.IoctlGetTermios(fd, unix.TCGETS)
		}
		return err
	}
	outcomes := make(chan error)
	linux.OnOwnThread(func() {
		err := errors.Join(unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), ruleset.Enforce())
		outcomes <- cmp.Or(err, control("/dev/null"))
		outcomes <- control("/dev/zero")
	})
	if allowed, other := <-outcomes, <-outcomes; !errors.Is(allowed, unix.ENOTTY) || !errors.Is(other, unix.EACCES) {
		t.Errorf("the allowed device gave %v, and the other %v", allowed, other)
	}
}
