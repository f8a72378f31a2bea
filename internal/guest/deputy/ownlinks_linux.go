package deputy

import (
	"strings"

	"golang.org/x/sys/unix"

	"github.com/cordon-sandbox/cordon/internal/sys/linux"
)

// lastTable keeps open the /proc/TID/fd of the last caller, which saves two of
// the three lookups that find one of its descriptors.
type lastTable struct {
	thread uint32
	handle int
}

// readOwnLink reads one of the caller's links under /proc.
func (c *call) readOwnLink(name string) (string, error) {
	last := &c.lastTable
	number, isDescriptor := strings.CutPrefix(name, "fd/")
	if isDescriptor && last.thread == c.Thread {
		// The handle dies with its thread, so it never shows a successor's.
		if target, err := linux.Readlink(last.handle, number); err == nil {
			return target, nil
		}
	}
	if isDescriptor {
		if handle, err := unix.Openat(c.proc, c.procPath("fd"), unix.O_PATH|unix.O_CLOEXEC, 0); err == nil {
			if last.thread != 0 {
				linux.Close(last.handle)
			}
			*last = lastTable{c.Thread, handle}
		}
	}
	return linux.Readlink(c.proc, c.procPath(name))
}
