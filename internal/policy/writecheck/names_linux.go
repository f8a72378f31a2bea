package writecheck

import (
	"io/fs"
	"path/filepath"

	"golang.org/x/sys/unix"

	"github.com/cordon-sandbox/cordon/internal/base/paths"
	"github.com/cordon-sandbox/cordon/internal/policy"
	"github.com/cordon-sandbox/cordon/internal/policy/gitrepo"
)

// Entry is a name in a folder that is held open.
type Entry struct {
	// Path is the name inside the sandbox, and Host the one that the policy
	// knows. Disk is where this process finds it, which a stage sets apart.
	Path, Host, Disk string
	Dir              int
	Name             string
	// Type is such as unix.S_IFDIR, or zero where nothing is there.
	Type uint32
	// Private entries lie in the sandbox's own space.
	Private bool
}

// Target describes the entry for a change in place.
func (e *Entry) Target() policy.Target {
	if e.Type == unix.S_IFDIR {
		return policy.Target{Path: e.Path, Kind: policy.Folder}
	}
	return policy.Target{Path: e.Path}
}

// MovedKind is what a rename or link does to the policy's names by moving e.
func (e *Entry) MovedKind() policy.Kind {
	if e.Type == unix.S_IFDIR || e.Type == unix.S_IFLNK {
		return policy.Graft
	}
	return policy.File
}

// RemovedKind is what the loss of e, which is of kind, does to the policy's names.
func (e *Entry) RemovedKind(kind policy.Kind) policy.Kind {
	if !e.Private && gitrepo.Unmakes(e.Disk) {
		return policy.Planted
	}
	return kind
}

// Refusal is a change that a grant could allow.
type Refusal struct {
	Target policy.Target
	// Detail says more than the policy can.
	Detail string
}

func (r *Refusal) Error() string { return "refused: " + r.Target.Path }

// Checker checks changes against one policy.
type Checker struct {
	Policy       *policy.Policy
	Repositories policy.Repositories
	// OwnConfigs are the git configs that the sandbox made. The Checker adds to them.
	OwnConfigs map[string]bool
}

func (c Checker) decide(t policy.Target) policy.Decision {
	return c.Policy.MayWrite(t, c.Repositories)
}

// MayComplete checks a new name at e that could turn its folder into a repository.
func (c Checker) MayComplete(e *Entry, kind policy.Kind) error {
	if e.Private || !gitrepo.Completes(e.Disk) || kind == policy.Folder && policy.Fold(e.Name) == "head" {
		return nil
	}
	folder, _ := paths.Split(e.Host)
	onDisk, _ := paths.Split(e.Disk)
	if planted := gitrepo.Planted(onDisk); planted != "" {
		if planted = paths.Rebase(planted, onDisk, folder); !c.Policy.Names(planted) {
			return &Refusal{Target: policy.Target{Path: planted, Kind: policy.Planted}}
		}
	}
	return c.resealConfig(e.Dir, folder)
}

// MayRepack checks a folder that enters or leaves a package folder, where most
// protected names are ordinary.
func (c Checker) MayRepack(from, to *Entry) error {
	packaged := func(e *Entry) bool {
		rule, _ := c.Policy.RuleFor(e.Host)
		return policy.InPackageFolder(e.Host, rule.Path)
	}
	if from.Type != unix.S_IFDIR || packaged(from) == packaged(to) {
		return nil
	}
	return filepath.WalkDir(from.Disk, func(path string, found fs.DirEntry, err error) error {
		if err != nil {
			return unix.EACCES
		}
		before := policy.Target{Path: paths.Rebase(path, from.Disk, from.Host)}
		after := policy.Target{Path: paths.Rebase(path, from.Disk, to.Path)}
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
			return &Refusal{Target: guarded}
		}
		return nil
	})
}
