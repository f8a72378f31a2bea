//go:build !linux

package native

import (
	"errors"
	"runtime"

	"github.com/cordon-sandbox/cordon/internal/base/hint"
	"github.com/cordon-sandbox/cordon/internal/proto/backend"
)

// Tiers fails, as this is not Linux.
func Tiers(string) ([]backend.Backend, error) {
	fix := "run Cordon in a Linux virtual machine"
	if runtime.GOOS == "windows" {
		fix = "install Cordon inside WSL2 (wsl --install) and run it there"
	}
	return nil, hint.Wrap(errors.New("the native backend needs Linux"), fix)
}

// Check has nothing to report, as this is not Linux.
func Check() []backend.Finding { return nil }
