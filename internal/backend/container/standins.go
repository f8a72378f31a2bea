//go:build unix

package container

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/cordon-sandbox/cordon/internal/backend/engine"
	"github.com/cordon-sandbox/cordon/internal/base/atomicfile"
	"github.com/cordon-sandbox/cordon/internal/base/paths"
	"github.com/cordon-sandbox/cordon/internal/base/state"
)

// standIns are files that are mounted in place of others.
type standIns struct {
	// nothing covers a hidden file.
	nothing string
	// resolver sends lookups to the guest.
	resolver string
	// accounts gives the caller's id a name, without which ssh and Node's os.userInfo fail.
	accounts string
}

func (c client) standIns() (s standIns, err error) {
	keep := func(content string, mode os.FileMode) string {
		path := filepath.Join(c.host.CacheDir(), "containers", state.Key(content))
		if info, statErr := os.Stat(path); statErr != nil || info.Mode() != mode {
			err = errors.Join(err, state.MakeDir(filepath.Dir(path)), atomicfile.Write(path, []byte(content), mode))
		}
		return path
	}
	accounts := engine.Accounts(os.Geteuid(), os.Getegid(), c.host.Env, c.host.Home)
	s = standIns{keep("", 0), keep("nameserver 127.0.0.53\n", 0o644), keep(accounts, 0o644)}
	return s, err
}

// emptyFolder returns a cover for the folder at, holding only the mount points
// of what is granted beneath it. A tmpfs would not do: Podman fills one with a
// copy of what it covers.
func (c client) emptyFolder(at string, mounts []engine.Mount) (string, error) {
	points := map[string]bool{}
	for _, m := range mounts {
		if paths.Beneath(m.To, at) {
			points[m.To[len(at):]] = m.Folder
		}
	}
	cover := filepath.Join(c.host.CacheDir(), "containers", "folder-"+state.Key(fmt.Sprintf("%#v", points)))
	err := errors.Join(state.MakeDir(filepath.Dir(cover)), os.MkdirAll(cover, 0o755))
	for point, isFolder := range points {
		if isFolder {
			err = errors.Join(err, os.MkdirAll(cover+point, 0o755))
		} else {
			err = errors.Join(err, os.MkdirAll(filepath.Dir(cover+point), 0o755), os.WriteFile(cover+point, nil, 0o644))
		}
	}
	return cover, err
}
