//go:build unix

package compose

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/cordon-sandbox/cordon/internal/base/paths"
	"github.com/cordon-sandbox/cordon/internal/policy"
	"github.com/cordon-sandbox/cordon/internal/proto/wire"
)

// forImage drops what only describes the host: the variables that name paths
// which the image lacks. A search path keeps its folders in the workspace.
func (p *Plan) forImage(inherited []string) (env []string) {
	absent := func(path string) bool {
		return filepath.IsAbs(path) && !p.Policy.MayRead(policy.Target{Path: filepath.Clean(path)}).Allowed()
	}
	for _, variable := range inherited {
		name, value, _ := strings.Cut(variable, "=")
		switch parts := filepath.SplitList(value); name {
		case "PATH", "PYTHONPATH":
			isOutside := func(part string) bool { return !paths.Within(filepath.Clean(part), p.Policy.Workspace) }
			parts = slices.DeleteFunc(parts, isOutside)
			if len(parts) > 0 {
				env = append(env, wire.Appended(name)+"="+strings.Join(parts, ":"))
			}
		case "HOME", "USER", "LOGNAME":
			if !p.Backend.OwnHome {
				env = append(env, variable)
			}
		case "HOSTNAME", "LD_PRELOAD", "GOTOOLCHAIN", "DOCKER_HOST":
		default:
			if strings.Contains(value, "://") || !slices.ContainsFunc(parts, absent) {
				env = append(env, variable)
			}
		}
	}
	return env
}

// noHostCaches keeps tools in an image from being pointed at the host's folders.
func (c *composer) noHostCaches() {
	c.Caches.Home = filepath.Join(c.Caches.Dir, "no-home")
	c.Caches.Getenv = func(name string) string {
		if value := c.host.Env.Get(name); !filepath.IsAbs(value) {
			return value
		}
		return ""
	}
}
