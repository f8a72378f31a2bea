package deputy

import (
	"golang.org/x/sys/unix"

	"github.com/cordon-sandbox/cordon/internal/policy"
)

// Reads are trapped only under the strict profiles. The wall refuses what the
// policy does, so the deputy's part is to notice, to ask, and to honour a yes.

// readable returns the entry at l if it exists and the policy lets it be read.
func (c *call) readable(l location, follow, incidental bool) (*entry, error) {
	p := c.rules()
	if !p.Profile.Strict() {
		return nil, errKernel
	}
	e, err := c.lookUpTarget(l, follow)
	switch {
	case err != nil || !e.exists || e.private || e.is(unix.S_IFLNK):
		return nil, errKernel
	case p.HasCopy(e.host):
		return nil, errKernel
	case p.MayRead(e.target()).Allowed():
		return e, nil
	case p.GrantsBeneath(e.host) || unix.Faccessat(e.dir, e.name, unix.R_OK, 0) != nil:
		// Programs look at every folder on the way to their own.
		return nil, errKernel
	case c.revealed.MayRead(e.target()).Allowed():
		// The mount outlasts the grant, and all commands see it.
		return nil, &refusal{op: policy.Read, target: e.target(), incidental: incidental}
	}
	return nil, &refusal{op: policy.Read, target: e.target(), incidental: incidental, otherwise: errKernel}
}

// look serves the calls that only need the file to be within the wall.
func (c *call) look(l location, flags int) action {
	return func() error {
		if _, err := c.readable(l, flags&unix.AT_SYMLINK_NOFOLLOW == 0, true); err != nil {
			return err
		}
		return errKernel
	}
}

func (c *call) openForReading(l location, flags int) error {
	e, err := c.readable(l, flags&unix.O_NOFOLLOW == 0, false)
	if err != nil {
		return err
	}
	// Mounts are added with each grant, but a Landlock ruleset cannot grow.
	if c.hasMounts() || flags&unix.O_PATH != 0 || c.wall.MayRead(e.target()).Allowed() ||
		!e.is(unix.S_IFREG) && !e.is(unix.S_IFDIR) {
		return errKernel
	}
	return c.openEntry(e, flags&^writeFlags, 0, false)
}
