//go:build unix

package checkpoint

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/cordon-sandbox/cordon/internal/base/textfile"
	"github.com/cordon-sandbox/cordon/internal/files/tree"
)

// The most that is read of a file that holds one path or ref, and of one that lists refs or commits.
const (
	maxPointer = 8 << 10
	maxList    = 256 << 20
)

// gitFolder is a repository's files at one moment. All of them are untrusted.
type gitFolder struct {
	dir   string
	files *tree.Manifest
	open  func(tree.Entry) (*os.File, error)
}

func (g gitFolder) find(name string) tree.Entry { return g.files.Find(g.dir + "/" + name) }

func (g gitFolder) isRepository() bool {
	return g.find("HEAD").Kind == tree.File && g.find("objects").Kind == tree.Folder
}

// read gives no text for what is missing, nor for what is unsound: too large, or no file.
func (g gitFolder) read(name string, limit int64) (text string, sound bool, err error) {
	e := g.find(name)
	if e.Kind != tree.File || e.Size > limit {
		return "", e.Kind == tree.Absent, nil
	}
	file, err := g.open(e)
	if err != nil {
		return "", false, fmt.Errorf("cannot read %q: %w", e.Path, err)
	}
	defer file.Close()
	content, err := textfile.ReadAll(file, fmt.Sprintf("%q", e.Path), limit)
	if err == nil && tree.HashOf(content) != e.Hash {
		return "", false, fmt.Errorf("%q has changed or is %w", e.Path, tree.ErrDamaged)
	}
	return string(content), err == nil, err
}

// pointer returns the one line of a file, or "".
func (g gitFolder) pointer(name string) string {
	text, _, _ := g.read(name, maxPointer)
	return strings.TrimSpace(text)
}

// repository is a git folder inside a root, now and in the checkpoint.
type repository struct {
	plan      *plan
	root, dir string
	now, then gitFolder
}

// repositories returns those that are there now or in the checkpoint.
func (p *plan) repositories(root string, now, then *tree.Manifest) (found []*repository) {
	open := func(e tree.Entry) (*os.File, error) { return tree.Open(root, e.Path) }
	seen := map[string]bool{}
	for _, files := range []*tree.Manifest{now, then} {
		for i := range files.Entries {
			dir, isHead := strings.CutSuffix(files.Entries[i].Path, "/HEAD")
			if !isHead || seen[dir] {
				continue
			}
			seen[dir] = true
			r := &repository{p, root, dir, gitFolder{dir, now, open}, gitFolder{dir, then, p.store.Content}}
			if r.now.isRepository() || r.then.isRepository() {
				found = append(found, r)
			}
		}
	}
	return found
}

func (r *repository) path() string { return filepath.Join(r.root, r.dir) }

// adjust returns changes as they must be for the sake of other worktrees, and notes what the user should know.
func (r *repository) adjust(changes []tree.Change) ([]tree.Change, error) {
	others := r.otherWorktrees()
	if r.then.find("HEAD").Kind == tree.Absent {
		if len(others) == 0 {
			return changes, nil
		}
		r.plan.note("other worktrees use ", r.path(), ", so it is left alone")
		return exceptWithin(changes, []string{r.dir}), nil
	}
	if at := position(changes, r.dir+"/"); at == len(changes) || !strings.HasPrefix(changes[at].Path, r.dir+"/") {
		return changes, nil
	}
	now, nowErr := r.now.refs()
	then, thenErr := r.then.refs()
	switch err := errors.Join(nowErr, thenErr); {
	case len(others) > 0 && err != nil:
		return nil, err
	case len(others) > 0:
		return r.keepOthersWork(changes, others, now, then)
	case err != nil:
		r.plan.note("cannot tell which branches of ", r.path(), " the rewind deletes: "+err.Error())
	default:
		r.noteRefs(now.all(), then.all(), func(string) bool { return true })
	}
	return changes, nil
}

// noteRefs names the refs that differ from the checkpoint's and stay, and the branches that are deleted.
func (r *repository) noteRefs(now, then refs, goesBack func(ref string) bool) {
	var kept, deleted []string
	for _, ref := range slices.Sorted(maps.Keys(now)) {
		branch, isBranch := strings.CutPrefix(ref, "refs/heads/")
		switch {
		case now[ref] == then[ref]:
		case !goesBack(ref):
			kept = append(kept, ref)
		case isBranch && then[ref] == "":
			deleted = append(deleted, branch)
		}
	}
	if len(kept) > 0 {
		r.plan.note("these refs of ", r.path(), " differ from the checkpoint's, and stay: "+quoted(kept))
	}
	if len(deleted) > 0 {
		r.plan.note("the rewind deletes these branches of ", r.path(),
			": "+quoted(deleted)+"; to get them back, rewind to the checkpoint that it takes first")
	}
}

func quoted(names []string) string {
	list := fmt.Sprintf("%q", names)
	return list[1 : len(list)-1]
}

// position is where a change to path is, or would go.
func position(changes []tree.Change, path string) int {
	byPath := func(c tree.Change, path string) int { return tree.Order(c.Path, path) }
	at, _ := slices.BinarySearchFunc(changes, path, byPath)
	return at
}

// withFile adds a change that writes content which no checkpoint holds.
func (r *repository) withFile(changes []tree.Change, name, content string) []tree.Change {
	old := r.now.find(name)
	made := tree.Entry{Path: old.Path, Kind: tree.File, Mode: 0o644}
	made.Size, made.Hash = int64(len(content)), tree.HashOf([]byte(content))
	for _, e := range []tree.Entry{old, r.then.find(name)} {
		if e.Kind == tree.File {
			made.Mode = e.Mode
		}
	}
	if made.Same(old) {
		return changes
	}
	r.plan.made[made.Hash] = []byte(content)
	return slices.Insert(changes, position(changes, old.Path), tree.Change{Path: old.Path, Old: old, New: made})
}
