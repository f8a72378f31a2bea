//go:build unix

package compose

import (
	"fmt"

	"github.com/cordon-sandbox/cordon/internal/base/hint"
	"github.com/cordon-sandbox/cordon/internal/base/paths"
)

// checkOwnFolders refuses a granted folder of Cordon's, such as an agent's
// private home, that a sandbox has turned into a link: the grant would follow it.
func (c *composer) checkOwnFolders() error {
	own := c.links.Real(c.host.StateDir())
	for _, path := range c.Settings.Create {
		if paths.Beneath(path, own) && c.links.Real(path) != path {
			return hint.Wrap(fmt.Errorf("%q has become a link", path), "remove the link")
		}
	}
	return nil
}
