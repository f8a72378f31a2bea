//go:build unix

package qemu

import (
	"testing"

	"github.com/cordon-sandbox/cordon/internal/ask/guess"
)

func TestOnlyAFailureOfKVMEndsQEMU(t *testing.T) {
	const warning = "qemu-system-x86_64: warning: host doesn't support requested feature\n"
	for said, want := range map[string]bool{
		warning:                               false,
		"KVM internal error. Sub":             false,
		"error: kvm run failed Bad address\n": true,
		warning + "KVM internal error. Suberror: 1\nemulation failure\n": true,
	} {
		for split := range len(said) {
			var ended bool
			watch := haltWatch{new(guess.Tail), func() { ended = true }}
			_, _ = watch.Write([]byte(said[:split]))
			_, _ = watch.Write([]byte(said[split:]))
			if ended != want || watch.said.String() != said {
				t.Fatalf("%q split at %d: ended is %v, and %q was kept", said, split, ended, watch.said)
			}
		}
	}
}
