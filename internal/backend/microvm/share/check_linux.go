package share

import (
	"golang.org/x/sys/unix"

	"github.com/cordon-sandbox/cordon/internal/policy"
	"github.com/cordon-sandbox/cordon/internal/policy/writecheck"
)

// setID bits would let the host's other users run a file as this one.
const setID = unix.S_ISUID | unix.S_ISGID

func (r *request) checker() writecheck.Checker {
	return writecheck.Checker{Policy: r.shown.Policy, Repositories: repositories{r.Server}, OwnConfigs: r.ownConfigs}
}

func (r *request) decide(t policy.Target) policy.Decision {
	return r.shown.MayWrite(t, repositories{r.Server})
}

// check refuses a change of kind to e unless the policy allows it. What the mode
// of governor forbids anyway is an ordinary error, and nobody is asked about it.
func (r *request) check(e *entry, kind policy.Kind, governor string) error {
	t := policy.Target{Path: e.Path, Kind: kind}
	switch allowed := r.decide(t).Allowed(); {
	case allowed && (e.fixed || e.shows != nothing && e.shows != hostFile):
		return unix.EACCES
	case allowed && e.Dir < 0:
		return unix.ENOENT
	case allowed:
		return nil
	case governor != "" && !e.fixed && e.Dir >= 0 && unix.Faccessat(e.Dir, governor, unix.W_OK, unix.AT_SYMLINK_NOFOLLOW) != nil:
		return unix.EACCES
	}
	return &writecheck.Refusal{Target: t}
}

// mayChange checks a change to the content of the file at e.
func (r *request) mayChange(e *entry) error { return r.check(e, e.Target().Kind, e.Name) }

// mayRename checks a change to e's name, which its folder's mode governs.
func (r *request) mayRename(e *entry, kind policy.Kind) error {
	if r.shown.isAnchor(e) {
		return unix.EBUSY
	}
	return r.check(e, kind, ".")
}

// mayCreate checks a new name at e.
func (r *request) mayCreate(e *entry, kind policy.Kind) error {
	if err := r.mayRename(e, kind); err != nil {
		return err
	}
	return r.checker().MayComplete(&e.Entry, kind)
}

// mayRemove checks the loss of the name e.
func (r *request) mayRemove(e *entry, kind policy.Kind) error {
	if e.shows == hostFile {
		kind = e.RemovedKind(kind)
	}
	return r.mayRename(e, kind)
}

// isGuardedConfig reports whether e is a git config that harmless edits may reach.
func (r *request) isGuardedConfig(e *entry) bool {
	return !e.fixed && e.Dir >= 0 && r.checker().IsGuardedConfig(&e.Entry)
}

// stillWritable judges an open file again if it has been moved, by either side.
func (r *request) stillWritable(f *fid) error {
	disk, hasName, err := whereIs(f.file)
	if err != nil || !hasName || disk == f.judged {
		return err
	}
	if t := (policy.Target{Path: r.offDisk(disk)}); !r.decide(t).Allowed() {
		return &writecheck.Refusal{Target: t}
	}
	f.judged = disk
	return nil
}
