package deputy

import (
	"crypto/rand"
	"errors"
	"io"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"github.com/cordon-sandbox/cordon/internal/gitconfig"
	"github.com/cordon-sandbox/cordon/internal/gitrepo"
	"github.com/cordon-sandbox/cordon/internal/linux"
	"github.com/cordon-sandbox/cordon/internal/paths"
	"github.com/cordon-sandbox/cordon/internal/policy"
)

// isGuardedConfig reports whether e is a git config that only its own
// protection keeps from being written.
func (c *call) isGuardedConfig(e *entry) bool {
	if !gitrepo.IsConfig(e.host) || e.exists && !e.is(unix.S_IFREG) {
		return false
	}
	d := c.decide(e.target())
	return d.Cause == policy.Protected && d.Root == e.host && d.Rule.Writable &&
		c.decide(policy.Target{Path: e.path + ".lock"}).Allowed()
}

// updateConfig moves git's lock file over a config, if the change is harmless.
func (c *call) updateConfig(lock, config *entry) error {
	after, mode, err := readConfig(lock.dir, lock.name)
	if err != nil {
		return err
	}
	before, _, err := readConfig(config.dir, config.name)
	if err != nil && !errors.Is(err, unix.ENOENT) {
		return err
	}
	if err := gitconfig.CheckUpdate(before, after); err != nil {
		return &refusal{op: policy.Write, target: config.target(), detail: err.Error()}
	}
	if err := replaceFile(config.dir, config.name, after, mode); err != nil {
		return err
	}
	if !config.exists {
		c.own.configs[config.host] = true
	}
	return c.changed(unix.Unlinkat(lock.dir, lock.name, 0), lock, config)
}

// mayDropConfig reports whether e is the config of a repository that can be
// thrown away: one with nothing but harmless keys, and not the workspace's own
// unless this sandbox made it.
func (c *call) mayDropConfig(e *entry) bool {
	if !c.isGuardedConfig(e) {
		return false
	}
	p := c.rules()
	rule, _ := p.RuleFor(e.host)
	atTop := paths.Within(e.host, filepath.Join(rule.Path, ".git")) || filepath.Dir(e.host) == rule.Path
	if atTop && !c.own.configs[e.host] {
		return false
	}
	content, _, err := readConfig(e.dir, e.name)
	return err == nil && gitconfig.CheckUpdate(content, nil) == nil
}

// resealConfig gives a new repository's config an inode of its own, since the
// command may still hold a descriptor or another link to the old one.
func (c *call) resealConfig(dir int, folder string) error {
	config := filepath.Join(folder, "config")
	if c.rules().Names(config) {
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
	c.own.configs[config] = true
	return replaceFile(dir, "config", content, mode)
}

func readConfig(dir int, name string) (content []byte, mode uint32, err error) {
	fd, err := linux.Open(dir, name, unix.O_RDONLY|unix.O_NONBLOCK, 0)
	if err != nil {
		return nil, 0, err
	}
	file := os.NewFile(uintptr(fd), name)
	defer file.Close()
	info, err := file.Stat()
	if err != nil || !info.Mode().IsRegular() {
		return nil, 0, unix.EACCES
	}
	if content, err = io.ReadAll(io.LimitReader(file, gitrepo.MaxConfig+1)); len(content) > gitrepo.MaxConfig {
		return nil, 0, unix.EFBIG
	}
	return content, uint32(info.Mode().Perm()), err
}

// replaceFile writes the very bytes that were checked into a new file. The
// deputy's lock keeps the command from opening it on the way.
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
