//go:build unix

package cli

import (
	"errors"
	"testing"
)

func TestHookBlocksOnAPanic(t *testing.T) {
	if err := blockOnFailure(func() error { panic("on purpose") }); !errors.Is(err, exitStatus(2)) {
		t.Errorf("got %v, want exit status 2", err)
	}
}
