package deputy

import (
	"time"

	"github.com/cordon-sandbox/cordon/internal/linux"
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
