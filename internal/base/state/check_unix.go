//go:build unix

package state

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"github.com/cordon-sandbox/cordon/internal/base/hint"
	"github.com/cordon-sandbox/cordon/internal/base/paths"
)

// CheckFolders refuses a state or cache folder that another user could have
// changed. Grants, trust and the programs in the caches are believed as found.
func (h Host) CheckFolders() error {
	if err := h.checkFolder(h.StateDir(), "XDG_STATE_HOME"); err != nil {
		return err
	}
	return h.checkFolder(h.CacheDir(), "XDG_CACHE_HOME")
}

func (h Host) checkFolder(folder, variable string) error {
	info, err := os.Stat(folder)
	if err != nil || !info.IsDir() {
		return nil //nolint:nilerr // Whoever needs the folder makes it, or says why it cannot.
	}
	if isOwn(info) && info.Mode()&0o077 == 0 {
		return nil
	}
	entries, _ := os.ReadDir(folder)
	if isOwn(info) && len(entries) == 0 && os.Chmod(folder, 0o700) == nil {
		// With nothing inside there is nothing to doubt. Some file systems ignore modes, so look again.
		entries, _ = os.ReadDir(folder)
		if now, err := os.Stat(folder); err == nil && len(entries) == 0 {
			info = now
		}
	}
	err = h.checkEntry(folder, info, folder, variable)
	// Others can enter this folder, so the ones in it have to keep them out.
	for _, entry := range entries {
		if inner, gone := entry.Info(); err == nil && gone == nil && inner.IsDir() {
			err = h.checkEntry(filepath.Join(folder, entry.Name()), inner, folder, variable)
		}
	}
	return err
}

func (h Host) checkEntry(path string, info fs.FileInfo, folder, variable string) error {
	elsewhere := "point " + variable + " at a folder of your own"
	switch {
	case !isOwn(info) && os.Geteuid() == 0:
		// To take the folder would lock its owner out.
		return hint.Wrap(fmt.Errorf("%s belongs to another user, so Cordon cannot trust what is in it", path),
			"use `sudo -H` without -E, or point XDG_STATE_HOME and XDG_CACHE_HOME at folders of root's own")
	case !isOwn(info):
		return hint.Wrap(fmt.Errorf("%s belongs to another user, so Cordon cannot trust what is in it", path),
			elsewhere+"; if sudo made this one, take it back: sudo chown -R \"$USER\" "+paths.ForShell(folder, h.Home))
	case info.Mode()&0o022 != 0:
		return hint.Wrap(fmt.Errorf("other users can write to %s, so Cordon cannot trust what is in it", path),
			elsewhere+", or check that nobody has changed this one and run: chmod 700 "+paths.ForShell(folder, h.Home))
	}
	return nil
}

func isOwn(info fs.FileInfo) bool {
	stat, known := info.Sys().(*syscall.Stat_t)
	return known && int(stat.Uid) == os.Geteuid()
}
