//go:build unix

package engine

import (
	"os"
	"slices"

	"github.com/cordon-sandbox/cordon/internal/base/paths"
	"github.com/cordon-sandbox/cordon/internal/sys/linux"
)

// SealSubmounts adds a read-only mount for each of the host's that lies in one.
// Podman, nerdctl and Docker before 25 bring those along writable.
func (l *Layout) SealSubmounts() {
	table, _ := os.ReadFile("/proc/self/mountinfo")
	outers := slices.Clone(l.Mounts)
	for _, host := range linux.ParseMounts(table) {
		for _, outer := range outers {
			if outer.Writable || outer.From == "" || !paths.Beneath(host.Point, outer.From) {
				continue
			}
			at := paths.Rebase(host.Point, outer.From, outer.To)
			// A cover or a grant on the way has the last word.
			if slices.ContainsFunc(outers, func(m Mount) bool { return paths.Within(at, m.To) && paths.Beneath(m.To, outer.To) }) {
				continue
			}
			if info, err := os.Lstat(host.Point); err == nil && paths.Real(host.Point) == host.Point {
				l.add(Mount{From: host.Point, To: at, Folder: info.IsDir()})
			}
		}
	}
}
