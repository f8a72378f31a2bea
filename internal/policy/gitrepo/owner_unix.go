//go:build unix

package gitrepo

import (
	"os"
	"syscall"
)

// isOwn is also true of what cannot be looked at.
func isOwn(path string) bool {
	var stat syscall.Stat_t
	return syscall.Lstat(path, &stat) != nil || int(stat.Uid) == os.Geteuid()
}
