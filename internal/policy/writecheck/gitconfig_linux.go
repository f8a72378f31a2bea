package writecheck

import (
	"crypto/rand"
	"errors"
	"io"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"github.com/cordon-sandbox/cordon/internal/base/paths"
	"github.com/cordon-sandbox/cordon/internal/policy"
	"github.com/cordon-sandbox/cordon/internal/policy/gitconfig"
	"github.com/cordon-sandbox/cordon/internal/policy/gitrepo"
	"github.com/cordon-sandbox/cordon/internal/sys/linux"
)

// isGuardedConfig reports whether e is a git config that only its own
// protection keeps from being written.
func (c Checker) isGuardedConfig(e *Entry) bool {
	if !e.isOnDisk() || !gitrepo.IsConfig(e.Disk) || e.Type != 0 && e.Type != unix.S_IFREG {
		return false
	}
	d := c.decide(e.Target())
	return d.Cause == policy.Protected && d.Root == e.Host && d.Rule.Writable &&
		c.decide(policy.Target{Path: e.Path + ".lock"}).Allowed()
}

// IsModeProbe reports whether mode only flips the bit of a git config by which git init sees whether modes work.
func (c Checker) IsModeProbe(e *Entry, mode uint32) bool {
	return (e.Mode&0o7777^mode)&^0o100 == 0 && c.isGuardedConfig(e)
}

// IsConfigUpdate reports whether a rename is for UpdateConfig to make.
func (c Checker) IsConfigUpdate(from, to *Entry) bool {
	return from.Mode&unix.S_IFMT == unix.S_IFREG && c.isGuardedConfig(to)
}

// UpdateConfig moves git's lock file over a config, if the change is harmless.
func (c Checker) UpdateConfig(lock, config *Entry) error {
	if err := c.mayLose(lock, policy.File); err != nil {
		return err
	}
	after, mode, err := readConfig(lock.Dir, lock.Name)
	if err != nil {
		return err
	}
	before, _, err := readConfig(config.Dir, config.Name)
	if err != nil && !errors.Is(err, unix.ENOENT) {
		return err
	}
	if err := gitconfig.CheckUpdate(before, after); err != nil {
		return &Refusal{Target: config.Target(), Detail: err.Error()}
	}
	if err := replaceFile(config.Dir, config.Name, after, mode); err != nil {
		return err
	}
	if config.Type == 0 {
		c.OwnConfigs[config.Host] = true
	}
	return unix.Unlinkat(lock.Dir, lock.Name, 0)
}

// mayDropConfig reports whether e is the config of a repository that can be
// thrown away: one with nothing but harmless keys, and not the workspace's own
// unless this sandbox made it.
func (c Checker) mayDropConfig(e *Entry) bool {
	if !c.isGuardedConfig(e) {
		return false
	}
	rule, _ := c.Policy.RuleFor(e.Host)
	atTop := paths.Within(e.Host, filepath.Join(rule.Path, ".git")) || filepath.Dir(e.Host) == rule.Path
	if atTop && !c.OwnConfigs[e.Host] {
		return false
	}
	content, _, err := readConfig(e.Dir, e.Name)
	return err == nil && gitconfig.CheckUpdate(content, nil) == nil
}

// resealConfig gives a new repository's config an inode of its own, since the
// command may still hold a descriptor or another link to the old one.
func (c Checker) resealConfig(dir int, folder string) error {
	config := filepath.Join(folder, "config")
	if c.Policy.Names(config) {
		return nil
	}
	content, mode, err := readConfig(dir, "config")
	switch {
	case errors.Is(err, unix.ENOENT):
		return nil
	case err != nil:
		return err
	case gitconfig.CheckUpdate(nil, content) != nil:
		return unix.EACCES
	}
	c.OwnConfigs[config] = true
	return replaceFile(dir, "config", content, mode)
}

func readConfig(dir int, name string) (content []byte, mode uint32, err error) {
	fd, err := OpenRegular(dir, name, unix.O_RDONLY)
	if err != nil {
		return nil, 0, err
	}
	file := os.NewFile(uintptr(fd), name)
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return nil, 0, err
	}
	if content, err = io.ReadAll(io.LimitReader(file, gitrepo.MaxConfig+1)); len(content) > gitrepo.MaxConfig {
		return nil, 0, unix.EFBIG
	}
	return content, uint32(info.Mode().Perm()), err
}

// replaceFile writes the very bytes that were checked into a new file. The
// caller's lock keeps the command from opening it on the way.
func replaceFile(dir int, name string, content []byte, mode uint32) error {
	temporary := name + "." + rand.Text()
	fd, err := linux.Open(dir, temporary, unix.O_WRONLY|unix.O_CREAT|unix.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	file := os.NewFile(uintptr(fd), temporary)
	_, err = file.Write(content)
	if err = errors.Join(err, unix.Fchmod(fd, mode&^0o002), file.Close()); err == nil {
		err = unix.Renameat(dir, temporary, dir, name)
	}
	if err != nil {
		_ = unix.Unlinkat(dir, temporary, 0)
	}
	return err
}

// OpenRegular opens name in dir only if it is a regular file, so that no
// device or FIFO notices.
func OpenRegular(dir int, name string, flags int) (int, error) {
	handle, err := linux.Open(dir, name, unix.O_PATH|unix.O_NOFOLLOW, 0)
	if err != nil {
		return -1, err
	}
	defer linux.Close(handle)
	var stat unix.Stat_t
	if unix.Fstat(handle, &stat) != nil || !linux.Is(&stat, unix.S_IFREG) {
		return -1, unix.EACCES
	}
	return unix.Open(linux.FDPath(handle), flags|unix.O_CLOEXEC, 0)
}
