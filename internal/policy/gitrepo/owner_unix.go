//go:build unix

package gitrepo

import (
	"os"
	"syscall"
)

// IsOwn is also true of what cannot be looked at.
func IsOwn(path string) bool {
	var stat syscall.Stat_t
	return syscall.Lstat(path, &stat) != nil || int(stat.Uid) == os.Geteuid()
}
