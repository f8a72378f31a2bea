//go:build unix

package doctor

import (
	"github.com/cordon-sandbox/cordon/internal/base/paths"
	"github.com/cordon-sandbox/cordon/internal/core/resolve"
	"github.com/cordon-sandbox/cordon/internal/policy"
)

// ReadableSecret is a file or folder that looks secret, and that commands can read.
type ReadableSecret struct {
	Path string `json:"path"`
	// Fix is the flag that hides it.
	Fix string `json:"fix"`
}

// readableSecrets judges by the policy that request would have.
func readableSecrets(request resolve.Request) ([]ReadableSecret, error) {
	plan, err := resolve.Resolve(request)
	if err != nil {
		return nil, err
	}
	composed, err := plan.Compose(plan.Backend())
	if err != nil {
		return nil, err
	}
	found := []ReadableSecret{}
	for _, path := range composed.ReadableSecrets() {
		pattern := paths.ForShell(policy.EscapeGlob(path), composed.Policy.Home)
		found = append(found, ReadableSecret{Path: path, Fix: "--hide " + pattern})
	}
	return found, nil
}
