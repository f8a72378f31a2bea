//go:build unix

package guest

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/cordon-sandbox/cordon/internal/proto/wire"
)

// withImageEnvironment lays a command's variables over those that the image
// gave the guest. Search paths are joined instead, the image's part first.
func withImageEnvironment(given []string) []string {
	env := slices.Clone(given)
	for _, variable := range append(os.Environ(), "PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin") {
		name, value, _ := strings.Cut(variable, "=")
		has := func(name string) int {
			return slices.IndexFunc(env, func(other string) bool { return strings.HasPrefix(other, name+"=") })
		}
		// Engines pass the host's proxy in, with its password.
		if has(name) >= 0 || strings.HasSuffix(strings.ToUpper(name), "_PROXY") {
			continue
		}
		if i := has(wire.Appended(name)); i >= 0 {
			_, more, _ := strings.Cut(env[i], "=")
			env[i] = name + "=" + value + ":" + more
		} else {
			env = append(env, variable)
		}
	}
	for i, variable := range env {
		name, value, _ := strings.Cut(variable, "=")
		if plain, appended := strings.CutSuffix(name, wire.Appended("")); appended {
			env[i] = plain + "=" + value
		}
	}
	return env
}

// writeCopies puts the harmless parts of secret files into the image's home,
// where that can be written.
func (g *guest) writeCopies() {
	for _, c := range g.setup.Policy.Copies {
		if os.MkdirAll(filepath.Dir(c.Path), 0o700) == nil {
			_ = os.WriteFile(c.Path, c.Content, 0o600)
		}
	}
}
