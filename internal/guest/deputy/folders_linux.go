package deputy

import (
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/cordon-sandbox/cordon/internal/sys/linux"
)

// folderMemory is how long a handle is taken to be the folder that its path
// names. The deputy's own renames end that at once, and nobody else's can move
// a folder into a protected place on a command's behalf.
const folderMemory = 5 * time.Millisecond

// lastFolder keeps the host folder that was last written in, since the next
// call most often wants the same one.
type lastFolder struct {
	path   string
	handle int
	opened time.Time
}

// hostFolder returns a handle that stays open until the lock is released.
func (c *call) hostFolder(path string) (int, error) {
	last := &c.lastFolder
	if last.path == path && time.Since(last.opened) < folderMemory {
		return last.handle, nil
	}
	handle, err := linux.FolderHandle(c.hostRoot, path)
	if err == nil {
		c.forgetFolder()
		*last = lastFolder{path, handle, time.Now()}
	}
	return handle, err
}

// forgetFolder leaves the remembered handle for this call to close.
func (c *call) forgetFolder() {
	if c.lastFolder.path != "" {
		c.handles = append(c.handles, c.lastFolder.handle)
		c.lastFolder.path = ""
	}
}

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
