package deputy

import (
	"errors"

	"golang.org/x/sys/unix"

	"github.com/cordon-sandbox/cordon/internal/base/paths"
	"github.com/cordon-sandbox/cordon/internal/policy"
	"github.com/cordon-sandbox/cordon/internal/policy/writecheck"
	"github.com/cordon-sandbox/cordon/internal/proto/wire"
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
		// In an image, a read-only mount is the policy's own doing.
		if err := unix.Faccessat(e.dir, governor, unix.W_OK, 0); err != nil && (!c.setup.Image || !errors.Is(err, unix.EROFS)) {
			return err
		}
	}
	return &refusal{op: policy.Write, target: t}
}

func (c *call) checker() writecheck.Checker {
	return writecheck.Checker{Policy: c.rules(), Repositories: &c.repos, OwnConfigs: c.own.configs}
}

// checked is e as the checker takes it.
func (e *entry) checked() *writecheck.Entry {
	checked := &writecheck.Entry{Path: e.path, Host: e.host, Disk: e.host, Dir: e.dir, Name: e.name, Private: e.private}
	if e.exists {
		checked.Type = e.stat.Mode & unix.S_IFMT
	}
	return checked
}

// asRefusal has the supervisor asked about what the checker refused.
func asRefusal(err error) error {
	if refused, isRefusal := errors.AsType[*writecheck.Refusal](err); isRefusal {
		return &refusal{op: policy.Write, target: refused.Target, detail: refused.Detail}
	}
	return err
}

// mayCreate checks a new name at e.
func (c *call) mayCreate(e *entry, kind policy.Kind) error {
	if err := c.mayRename(e, kind); err != nil {
		return err
	}
	return asRefusal(c.checker().MayComplete(e.checked(), kind))
}

// mayRemove checks the loss of the name e.
func (c *call) mayRemove(e *entry, kind policy.Kind) error {
	return c.mayRename(e, e.checked().RemovedKind(kind))
}

// changed finishes a call that made, removed or replaced the entries.
func (c *call) changed(err error, entries ...*entry) error {
	for _, e := range entries {
		if err != nil {
			break
		}
		c.trackSharedMemory(e)
		if e.is(unix.S_IFLNK) {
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
