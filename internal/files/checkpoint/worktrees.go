//go:build unix

package checkpoint

import (
	"fmt"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/cordon-sandbox/cordon/internal/base/paths"
	"github.com/cordon-sandbox/cordon/internal/base/textfile"
	"github.com/cordon-sandbox/cordon/internal/files/tree"
)

// The most that is read of a file that holds one path or ref, and of packed-refs.
const (
	maxPointer    = 8 << 10
	maxPackedRefs = 256 << 20
)

// repository is a git folder inside a root, which worktrees outside the roots use too.
type repository struct {
	plan      *plan
	root, dir string
	now, then *tree.Manifest
	// others has the names of those worktrees' folders beneath worktrees/.
	others map[string]bool
}

func (p *plan) sharedRepositories(root string, now, then *tree.Manifest) (shared []*repository) {
	byDir := map[string]*repository{}
	for i := range now.Entries {
		e := &now.Entries[i]
		if !strings.HasSuffix(e.Path, "/gitdir") || e.Kind != tree.File {
			continue
		}
		admin := path.Dir(e.Path)
		r := &repository{p, root, path.Dir(path.Dir(admin)), now, then, map[string]bool{}}
		if path.Base(path.Dir(admin)) != "worktrees" || r.dir == "." || !r.isElsewhere(admin) {
			continue
		}
		if byDir[r.dir] == nil {
			byDir[r.dir], shared = r, append(shared, r)
		}
		byDir[r.dir].others[path.Base(admin)] = true
	}
	return shared
}

// isElsewhere goes by the rule of `git worktree prune`: a worktree lives if it is there, or is locked.
func (r *repository) isElsewhere(admin string) bool {
	link, _ := r.readNow(admin+"/gitdir", maxPointer)
	if link = strings.TrimSpace(link); link == "" {
		return false
	}
	if !filepath.IsAbs(link) {
		link = filepath.Join(r.root, admin, link)
	}
	for _, root := range r.plan.set.Roots {
		if paths.Within(paths.Real(link), paths.Real(root)) {
			return false
		}
	}
	_, err := os.Lstat(link)
	return !textfile.IsAbsent(err) || r.now.Find(admin+"/locked").Kind != tree.Absent
}

func (r *repository) readNow(name string, limit int64) (string, error) {
	return readEntry(r.now.Find(name), limit, func(e tree.Entry) (*os.File, error) { return tree.Open(r.root, e.Path) })
}

func (r *repository) readThen(name string, limit int64) (string, error) {
	return readEntry(r.then.Find(name), limit, r.plan.store.Content)
}

// readEntry gives no text for what is no file.
func readEntry(e tree.Entry, limit int64, open func(tree.Entry) (*os.File, error)) (string, error) {
	if e.Kind != tree.File {
		return "", nil
	}
	file, err := open(e)
	if err != nil {
		return "", fmt.Errorf("cannot read %q: %w", e.Path, err)
	}
	defer file.Close()
	content, err := textfile.ReadAll(file, fmt.Sprintf("%q", e.Path), limit)
	if err == nil && tree.HashOf(content) != e.Hash {
		err = fmt.Errorf("%q has changed or is %w", e.Path, tree.ErrDamaged)
	}
	return string(content), err
}

// ownBranches returns the refs that the root's own HEAD names, now and in the checkpoint, unless
// another worktree is on them.
func (r *repository) ownBranches() map[string]bool {
	branch := func(head string, _ error) string { return strings.TrimSpace(strings.TrimPrefix(head, "ref:")) }
	own := map[string]bool{
		branch(r.readNow(r.dir+"/HEAD", maxPointer)): true, branch(r.readThen(r.dir+"/HEAD", maxPointer)): true,
	}
	for name := range r.others {
		delete(own, branch(r.readNow(r.dir+"/worktrees/"+name+"/HEAD", maxPointer)))
	}
	return own
}

// keepOthersWork takes out of changes what would undo the other worktrees' work. Nothing says who
// made a ref, so only the root's own branch goes back, and refs that have been deleted.
func (r *repository) keepOthersWork(changes []tree.Change) ([]tree.Change, error) {
	note := func(what string) {
		text := fmt.Sprintf("other worktrees use %q, so %s", filepath.Join(r.root, r.dir), what)
		r.plan.notes = append(r.plan.notes, text)
	}
	if r.then.Find(r.dir+"/HEAD").Kind == tree.Absent {
		note("it is left alone")
		return exceptWithin(changes, []string{r.dir}), nil
	}
	if r.now.Find(r.dir+"/reftable").Kind == tree.Folder {
		note("its refs are left alone")
	} else {
		note("only the workspace's own branch goes back")
	}
	packedFile := r.dir + "/packed-refs"
	packedNow, err := r.readNow(packedFile, maxPackedRefs)
	if err != nil {
		return nil, err
	}
	packedThen, err := r.readThen(packedFile, maxPackedRefs)
	if err != nil {
		return nil, err
	}
	own, now, then := r.ownBranches(), parsePacked(packedNow), parsePacked(packedThen)
	goesBack := func(ref string) bool {
		return own[ref] || now[ref] == "" && r.now.Find(r.dir+"/"+ref).Kind == tree.Absent
	}
	mixed := mixPacked(now, then, goesBack)
	changes = tree.Except(changes, func(c tree.Change) bool {
		name, inside := strings.CutPrefix(c.Path, r.dir+"/")
		top, rest, _ := strings.Cut(name, "/")
		switch {
		case !inside:
			return false
		case top == "worktrees":
			worktree, _, _ := strings.Cut(rest, "/")
			return r.others[worktree]
		case top == "objects" || top == "lfs":
			return c.New.Kind == tree.Absent
		case top == "refs" || strings.HasPrefix(name, "logs/refs/"):
			onlyFolders := c.Old.Kind != tree.File && c.New.Kind != tree.File
			return !onlyFolders && !goesBack(strings.TrimPrefix(name, "logs/"))
		}
		return top == "reftable" || name == "packed-refs"
	})
	if maps.Equal(mixed, now) {
		return changes, nil
	}
	return r.withPacked(changes, packedFile, mixed), nil
}

// withPacked adds the change that writes packed-refs. Git sorts and peels one that has no header.
func (r *repository) withPacked(changes []tree.Change, file string, refs packed) []tree.Change {
	var content []byte
	for _, ref := range slices.Sorted(maps.Keys(refs)) {
		content = append(content, refs[ref]...)
	}
	old := r.now.Find(file)
	made := tree.Entry{Path: file, Kind: tree.File, Mode: old.Mode}
	made.Size, made.Hash = int64(len(content)), tree.HashOf(content)
	if old.Kind != tree.File {
		made.Mode = r.then.Find(file).Mode
	}
	r.plan.made[made.Hash] = content
	byPath := func(c tree.Change, file string) int { return tree.Order(c.Path, file) }
	at, _ := slices.BinarySearchFunc(changes, file, byPath)
	return slices.Insert(changes, at, tree.Change{Path: file, Old: old, New: made})
}

// packed maps each ref in packed-refs to its line.
type packed map[string]string

func parsePacked(text string) packed {
	refs := packed{}
	for line := range strings.Lines(text) {
		line = strings.TrimSuffix(line, "\n")
		if _, ref, found := strings.Cut(line, " "); found && line[0] != '#' {
			refs[ref] = line + "\n"
		}
	}
	return refs
}

func mixPacked(now, then packed, goesBack func(ref string) bool) packed {
	mixed := maps.Clone(now)
	maps.DeleteFunc(mixed, func(ref, _ string) bool { return goesBack(ref) })
	for ref, line := range then {
		if goesBack(ref) {
			mixed[ref] = line
		}
	}
	return mixed
}
