//go:build unix

package engine

import (
	"fmt"
	"os"
	"runtime"
	"slices"

	"github.com/moby/sys/mountinfo"

	"github.com/cordon-sandbox/cordon/internal/base/paths"
)

// SealSubmounts adds a read-only mount for each of the host's that lies in one.
// Podman, nerdctl and Docker before 25 bring those along writable.
func (l *Layout) SealSubmounts() error {
	if runtime.GOOS != "linux" {
		// The engine runs in a machine of its own, which has none of the host's mounts.
		return nil
	}
	mounts, err := mountinfo.GetMounts(nil)
	if err != nil {
		return fmt.Errorf("listing the host's mounts: %w", err)
	}
	outers := slices.Clone(l.Mounts)
	for _, host := range mounts {
		for _, outer := range outers {
			if outer.Writable || outer.From == "" || !paths.Beneath(host.Mountpoint, outer.From) {
				continue
			}
			at := paths.Rebase(host.Mountpoint, outer.From, outer.To)
			// A cover or a grant on the way has the last word.
			isBetween := func(m Mount) bool { return paths.Within(at, m.To) && paths.Beneath(m.To, outer.To) }
			if slices.ContainsFunc(outers, isBetween) {
				continue
			}
			if info, err := os.Lstat(host.Mountpoint); err == nil && paths.Real(host.Mountpoint) == host.Mountpoint {
				l.add(Mount{From: host.Mountpoint, To: at, Folder: info.IsDir()})
			}
		}
	}
	return nil
}
