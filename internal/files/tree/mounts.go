//go:build unix

package tree

import (
	"fmt"
	"slices"
	"strings"

	"github.com/cordon-sandbox/cordon/internal/base/paths"
)

// Mounts returns the paths beneath root at which a file system is mounted. The mount table says
// so, and not device numbers, which miss a bind mount and differ within one overlay.
func Mounts(root string) (mounts []string, err error) {
	if root, err = realRoot(root); err != nil {
		return nil, err
	}
	points, err := mountPoints()
	if err != nil {
		return nil, fmt.Errorf("cannot tell what is mounted in %s: %w", root, err)
	}
	for _, point := range points {
		if paths.Beneath(point, root) {
			mounts = append(mounts, strings.TrimPrefix(point[len(root):], "/"))
		}
	}
	slices.SortFunc(mounts, Order)
	return slices.Compact(mounts), nil
}
