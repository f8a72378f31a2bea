//go:build unix

package cordon

import (
	"context"
	"io"
	"os"

	"github.com/cordon-sandbox/cordon/internal/backend/microvm"
	"github.com/cordon-sandbox/cordon/internal/backend/microvm/kernel"
	"github.com/cordon-sandbox/cordon/internal/base/state"
	"github.com/cordon-sandbox/cordon/internal/plan/config"
	"github.com/cordon-sandbox/cordon/internal/proto/backend"
)

// KernelSource names the files to take a virtual machine's kernel from. The zero
// value means an installed kernel, or else the distribution's package.
type KernelSource = kernel.Source

// PreparedVM describes the kernel that the microvm backend will boot.
type PreparedVM = microvm.Prepared

// ErrNoKernel means that the microvm backend needs PrepareVM first.
var ErrNoKernel = kernel.ErrUnprepared

// PrepareVM readies the microvm backend's kernel, and saves its boot. An earlier
// kernel stays if that fails. progress, and console for the machine's own words, may be nil.
func PrepareVM(ctx context.Context, source KernelSource, progress io.Writer, console *os.File) (PreparedVM, error) {
	host, err := state.Current()
	if err != nil {
		return PreparedVM{}, err
	}
	dir, err := startingDir("")
	if err != nil {
		return PreparedVM{}, err
	}
	settings := &config.Settings{Workspace: dir}
	if dir == "/" || dir == host.Home {
		// These are no workspace, and have the user's own programs beneath them.
		settings.Workspace = host.CacheDir()
	}
	return microvm.Install(settings, host, source, backend.Options{Context: ctx, Progress: progress, Log: console})
}
