package conformance

import (
	"testing"

	"github.com/cordon-sandbox/cordon/internal/sys/linux"
	"github.com/cordon-sandbox/cordon/internal/testbed"
)

func TestCloseReleasesALockAtOnce(t *testing.T) {
	if !linux.KernelAtLeast(5, 19) {
		t.Skip("before Linux 5.19 the deputy closes its copy of a descriptor after the call has returned")
	}
	testbed.EachOrdinary(t, job{script: "probe relock lock", want: "ok"}.run)
}
