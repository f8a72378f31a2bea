//go:build unix

package compose

import (
	"path/filepath"
	"strings"

	"github.com/cordon-sandbox/cordon/internal/base/paths"
	"github.com/cordon-sandbox/cordon/internal/policy"
)

// reachablePath replaces each folder of PATH that commands cannot see by where it leads, if they can read that anyway.
// fnm, for one, keeps a link for each shell in the runtime folder. No rule is added, so a link opens nothing.
func (p *Plan) reachablePath(search string) string {
	folders := filepath.SplitList(search)
	for i, folder := range folders {
		if !filepath.IsAbs(folder) || !p.isOutOfSight(filepath.Clean(folder)) {
			continue
		}
		real := paths.Real(folder)
		d := p.Policy.MayRead(policy.Target{Path: real, Kind: policy.Folder})
		if d.Allowed() && !d.Rule.Private && !strings.Contains(real, ":") {
			folders[i] = real
		}
	}
	return strings.Join(folders, ":")
}

// isOutOfSight reports whether a folder of the host's is hidden, or lies where the sandbox has its own, as in /tmp.
func (p *Plan) isOutOfSight(folder string) bool {
	d := p.Policy.MayRead(policy.Target{Path: folder, Kind: policy.Folder})
	return d.Cause == policy.Secret || d.Cause == policy.Hidden || d.Rule.Private
}
