//go:build unix

package checkpoint

import (
	"errors"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/cordon-sandbox/cordon/internal/base/paths"
	"github.com/cordon-sandbox/cordon/internal/files/tree"
	"github.com/cordon-sandbox/cordon/internal/policy/gitrepo"
)

// otherWorktrees returns the folders beneath worktrees/ of those that live outside the roots.
func (r *repository) otherWorktrees() map[string]bool {
	others := map[string]bool{}
	if len(r.plan.set.Base) > 0 {
		return others // no worktree uses the repository in a staged copy
	}
	for _, g := range []gitFolder{r.now, r.then} {
		for _, e := range g.files.Beneath(r.dir + "/worktrees") {
			admin, found := strings.CutSuffix(e.Path[len(r.dir)+1:], "/gitdir")
			if found && path.Dir(admin) == "worktrees" && r.livesAt(admin, g.pointer(admin+"/gitdir")) {
				others[admin] = true
			}
		}
	}
	return others
}

// livesAt reports whether link is the .git file of the worktree that admin is for. The sandbox can
// have written all in admin, so the word must come from outside its reach, or from the checkpoint.
func (r *repository) livesAt(admin, link string) bool {
	if path.Base(link) != ".git" {
		return false
	}
	known, folder := link == r.then.pointer(admin+"/gitdir"), filepath.Join(paths.Real(r.root), r.dir, admin)
	if !filepath.IsAbs(link) {
		link = filepath.Join(folder, link)
	}
	top := paths.Real(filepath.Dir(link))
	for _, root := range r.plan.set.Roots {
		if paths.Within(top, paths.Real(root)) {
			return false
		}
	}
	info, err := os.Lstat(filepath.Join(top, ".git"))
	if err != nil {
		// A locked worktree may be on a disk that is not mounted.
		return known && r.then.find(admin+"/locked").Kind == tree.File
	}
	mayWrite := r.plan.set.MayWrite
	return info.Mode().IsRegular() && gitrepo.GitDirOf(top) == folder && (known || mayWrite == nil || !mayWrite(top))
}

// ownBranches returns the refs that the root's own HEAD names, now and in the checkpoint. Another
// worktree can have taken one over only if the root has switched.
func (r *repository) ownBranches(others map[string]bool) map[string]bool {
	branch := func(g gitFolder, head string) string { return strings.TrimPrefix(g.pointer(head), "ref: ") }
	own := map[string]bool{branch(r.now, "HEAD"): true, branch(r.then, "HEAD"): true}
	if switched := len(own) > 1; switched {
		for admin := range others {
			delete(own, branch(r.now, admin+"/HEAD"))
		}
	}
	return own
}

// keepOthersWork takes out of changes what would undo the other worktrees' work. Nothing says who
// made a ref, so all that could be theirs stay, unless they are deleted or damaged.
func (r *repository) keepOthersWork(
	changes []tree.Change, others map[string]bool, now, then refStore,
) ([]tree.Change, error) {
	reftable := r.then.find("reftable").Kind == tree.Folder
	if reftable {
		r.plan.note("other worktrees use ", r.path(), ", so its refs are left alone")
	} else {
		r.plan.note("other worktrees use ", r.path(), ", so only the workspace's own branch goes back")
	}
	own, present := r.ownBranches(others), now.all()
	goesBack := func(ref string) bool { return !isWork(ref) || own[ref] || present[ref] == "" }
	r.noteRefs(present, then.all(), goesBack)
	changes = tree.Except(changes, func(c tree.Change) bool {
		name, inside := strings.CutPrefix(c.Path, r.dir+"/")
		top, rest, _ := strings.Cut(name, "/")
		switch {
		case !inside || name == "objects/info/alternates":
			return false
		case top == "worktrees":
			worktree, file, _ := strings.Cut(rest, "/")
			return others[top+"/"+worktree] && !r.isBroken(c, file)
		case top == "objects" || top == "lfs":
			return c.New.Kind == tree.Absent
		case top == "refs" || strings.HasPrefix(name, "logs/refs/"):
			onlyFolders := c.Old.Kind != tree.File && c.New.Kind != tree.File
			damaged := top == "refs" && c.Old.Kind != tree.Absent && now.loose[name] == ""
			return !onlyFolders && !damaged && !goesBack(strings.TrimPrefix(name, "logs/"))
		}
		return top == "reftable" && reftable || name == "packed-refs"
	})
	if mixed := mix(now.packed, then.packed, goesBack); !now.sound || !maps.Equal(mixed, now.packed) {
		changes = r.withFile(changes, "packed-refs", mixed.packedText())
	}
	return r.withShallow(changes)
}

// isBroken reports whether c restores a file that a live worktree cannot do without.
func (r *repository) isBroken(c tree.Change, file string) bool {
	switch file {
	case "HEAD":
		return c.New.Kind == tree.File && !isRefValue(r.now.pointer(c.Path[len(r.dir)+1:]))
	case "", "index", "gitdir", "commondir":
		return c.Old.Kind == tree.Absent
	}
	return false
}

func mix(now, then refs, goesBack func(ref string) bool) refs {
	mixed := maps.Clone(now)
	maps.DeleteFunc(mixed, func(ref, _ string) bool { return goesBack(ref) })
	for ref, id := range then {
		if goesBack(ref) {
			mixed[ref] = id
		}
	}
	return mixed
}

// withShallow keeps the ends of history of both moments, since refs of both remain.
func (r *repository) withShallow(changes []tree.Change) ([]tree.Change, error) {
	now, _, nowErr := r.now.read("shallow", maxList)
	then, _, thenErr := r.then.read("shallow", maxList)
	if err := errors.Join(nowErr, thenErr); err != nil || now == then || now == "" {
		return changes, err
	}
	ends := map[string]bool{}
	for id := range strings.FieldsSeq(now + "\n" + then) {
		if isObjectID(id) {
			ends[id+"\n"] = true
		}
	}
	if len(ends) == 0 {
		return changes, nil
	}
	changes = slices.DeleteFunc(changes, func(c tree.Change) bool { return c.Path == r.dir+"/shallow" })
	return r.withFile(changes, "shallow", strings.Join(slices.Sorted(maps.Keys(ends)), "")), nil
}
