//go:build unix

package microvm

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/cordon-sandbox/cordon/internal/base/environ"
	"github.com/cordon-sandbox/cordon/internal/base/paths"
	"github.com/cordon-sandbox/cordon/internal/policy"
	"github.com/cordon-sandbox/cordon/internal/proto/wire"
)

// translate rewrites a set-up for the guest, which has no file to decide on.
func translate(env environ.Env, setup *wire.Setup, i image) error {
	p, hasImage := setup.Policy, i.root != ""
	groups, groupsErr := os.Getgroups()
	hostname, err := os.Hostname()
	setup.Machine = &wire.Machine{
		UID: os.Getuid(), GID: os.Getgid(), Groups: groups, Hostname: hostname, Env: i.env,
		Parts: partsOf(env, p, hasImage, setup.Temp != ""),
	}
	inside := &policy.Policy{Profile: p.Profile, Net: p.Net, Hosts: p.Hosts}
	if inside.Net == policy.NetOpen {
		// The gateway lets all through, but it has to be asked.
		inside.Net = policy.NetAllowlist
	}
	inside.Copies = slices.DeleteFunc(slices.Clone(p.Copies), func(c policy.Copy) bool {
		return filepath.Dir(c.Path) != "/dev"
	})
	if setup.Wall = wire.Engine; p.Watch {
		setup.Wall = wire.Hypervisor
	}
	setup.Policy, setup.Image, setup.OwnNetwork = inside, hasImage, true
	setup.Watchdog = policy.Limits{Memory: p.Limits.Memory, Pids: p.Limits.Pids}
	setup.Temp, setup.Stage = "/tmp", ""
	return errors.Join(groupsErr, err)
}

// partsOf caches what seldom changes, since each step of a live path is a trip to the host.
func partsOf(env environ.Env, p *policy.Policy, hasImage, sharesTemp bool) []wire.Part {
	kinds := map[string]wire.PartKind{"/": wire.Live, "/tmp": wire.Live}
	if hasImage {
		kinds["/"] = wire.Cached
	} else {
		for _, folder := range steadyFolders(env, p) {
			kinds[folder] = wire.Cached
		}
		kinds[p.Home] = wire.Live
	}
	for _, rule := range p.Rules {
		shown := rule.Writable || rule.Source != policy.BuiltIn ||
			rule.Path == p.Workspace || paths.Within(rule.Path, "/tmp")
		if shown && rule.Path != "/" &&
			!paths.Within(rule.Path, "/dev") && !paths.Within(rule.Path, "/proc") && !paths.Within(rule.Path, "/sys") {
			kinds[rule.Path] = wire.Live
		}
	}
	for _, mount := range p.Mounts {
		kinds[mount.To] = wire.Live
	}
	if rule, _ := p.RuleFor("/tmp"); rule.Private && !sharesTemp {
		kinds["/tmp"] = wire.InMemory
	}
	var parts []wire.Part
	for path, kind := range kinds {
		parts = append(parts, wire.Part{Path: path, Kind: kind})
	}
	slices.SortFunc(parts, func(a, b wire.Part) int { return strings.Compare(a.Path, b.Path) })
	return withoutRepeats(p, parts)
}

// withoutRepeats drops a part that lies in one of its kind, since a rename cannot cross from one to the other.
func withoutRepeats(p *policy.Policy, parts []wire.Part) (needed []wire.Part) {
	for _, part := range parts {
		var outer *wire.Part
		for i := range needed {
			if paths.Within(part.Path, needed[i].Path) {
				outer = &needed[i]
			}
		}
		if outer == nil ||
			outer.Kind != part.Kind && p.MayRead(policy.Target{Path: part.Path, Kind: policy.Folder}).Allowed() {
			needed = append(needed, part)
		}
	}
	return needed
}

// steadyFolders returns the system's folders, and the installations that are on PATH.
func steadyFolders(env environ.Env, p *policy.Policy) (steady []string) {
	candidates := strings.Fields("/usr /bin /sbin /lib /lib64 /etc /opt /nix /gnu")
	for _, folder := range env.SearchOutside(p.Workspace) {
		if filepath.Base(folder) == "bin" {
			candidates = append(candidates, filepath.Dir(paths.Real(folder)))
		}
	}
	for _, folder := range candidates {
		folder = paths.Real(folder)
		rule, covered := p.RuleFor(folder)
		personal := paths.Within(p.Home, folder) || folder == filepath.Join(p.Home, ".local")
		if _, err := os.Stat(folder); err == nil && covered && !rule.Writable &&
			rule.Source == policy.BuiltIn && !personal && !paths.Within(folder, "/tmp") {
			steady = append(steady, folder)
		}
	}
	return steady
}
