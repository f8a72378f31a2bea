package deputy

import (
	"io/fs"
	"path/filepath"

	"golang.org/x/sys/unix"

	"github.com/cordon-sandbox/cordon/internal/gitrepo"
	"github.com/cordon-sandbox/cordon/internal/paths"
	"github.com/cordon-sandbox/cordon/internal/policy"
	"github.com/cordon-sandbox/cordon/internal/wire"
)

func (c *call) decide(t policy.Target) policy.Decision { return c.rules().MayWrite(t, &c.repos) }

// kernelsOwn reports whether the wall lets the caller do all it likes to e.
func (c *call) kernelsOwn(e *entry) bool { return e.private && c.hasMounts() }

// mayChange checks a change to the content of the file at e.
func (c *call) mayChange(e *entry) error { return c.check(e, e.target(), e.name) }

// mayRename checks a change to e's name, which its folder's mode governs.
func (c *call) mayRename(e *entry, kind policy.Kind) error {
	return c.check(e, policy.Target{Path: e.path, Kind: kind}, ".")
}

// check refuses t unless the policy allows it. What the mode of governor
// forbids anyway is an ordinary error, and no business of the supervisor's.
func (c *call) check(e *entry, t policy.Target, governor string) error {
	if c.decide(t).Allowed() || c.ownsSharedMemory(e) {
		return nil
	}
	if governor != "" {
		if err := unix.Faccessat(e.dir, governor, unix.W_OK, 0); err != nil {
			return err
		}
	}
	return &refusal{op: policy.Write, target: t}
}

// mayCreate checks a new name at e.
func (c *call) mayCreate(e *entry, kind policy.Kind) error {
	if err := c.mayRename(e, kind); err != nil || e.private || !gitrepo.Completes(e.host) || kind == policy.Folder && policy.Fold(e.name) == "head" {
		return err
	}
	folder, _ := paths.Split(e.host)
	if planted := gitrepo.Planted(folder); planted != "" && !c.rules().Names(planted) {
		return &refusal{op: policy.Write, target: policy.Target{Path: planted, Kind: policy.Planted}}
	}
	return c.resealConfig(e.dir, folder)
}

// mayRemove checks the loss of the name e.
func (c *call) mayRemove(e *entry, kind policy.Kind) error {
	if !e.private && gitrepo.Unmakes(e.host) {
		kind = policy.Planted
	}
	return c.mayRename(e, kind)
}

// mayRepack checks a folder that enters or leaves a package folder, where most
// protected names are ordinary.
func (c *call) mayRepack(from, to *entry) error {
	packaged := func(e *entry) bool {
		rule, _ := c.rules().RuleFor(e.host)
		return policy.InPackageFolder(e.host, rule.Path)
	}
	if !from.is(unix.S_IFDIR) || packaged(from) == packaged(to) {
		return nil
	}
	return filepath.WalkDir(from.host, func(path string, found fs.DirEntry, err error) error {
		if err != nil {
			return unix.EACCES
		}
		before, after := policy.Target{Path: path}, policy.Target{Path: paths.Rebase(path, from.host, to.path)}
		if found.IsDir() {
			before.Kind, after.Kind = policy.Folder, policy.Folder
		} else if found.Type() == fs.ModeSymlink {
			before.Kind, after.Kind = policy.Graft, policy.Graft
		}
		// Git's names are protected on both sides, unless a grant has lifted one.
		free, guarded := before, after
		if packaged(to) {
			free, guarded = after, before
		}
		if !c.decide(guarded).Allowed() && c.decide(free).Allowed() {
			return &refusal{op: policy.Write, target: guarded}
		}
		return nil
	})
}

// changed finishes a call that made, removed or replaced the entries.
func (c *call) changed(err error, entries ...*entry) error {
	for _, e := range entries {
		if err != nil {
			break
		}
		if c.trackSharedMemory(e); e.is(unix.S_IFDIR) {
			c.forgetFolder()
		} else if e.is(unix.S_IFLNK) {
			c.repos.Forget()
		}
		if c.hasMounts() {
			err = c.view.Changed(e.host)
		}
	}
	return err
}

// lazyCache is a tool's cache, which is filled from the host's on first use.
type lazyCache struct {
	folder  string
	started bool
	seeded  chan struct{}
}

func (c *call) seedCache(path string) {
	for i := range c.caches {
		cache := &c.caches[i]
		if !paths.Within(path, cache.folder) {
			continue
		}
		select {
		case <-cache.seeded:
			return
		default:
		}
		first := !cache.started
		cache.started = true
		c.unlocked(func() {
			if first {
				c.supervisor.Call(wire.Call{SeedCache: cache.folder})
				close(cache.seeded)
			}
			<-cache.seeded
		})
	}
}
