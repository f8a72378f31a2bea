//go:build unix

package seatbelt

import (
	"slices"
	"strings"

	"github.com/cordon-sandbox/cordon/internal/base/paths"
	"github.com/cordon-sandbox/cordon/internal/policy"
)

// refusals are the paths that cannot be changed, and those that only cannot be made, removed or moved.
type refusals struct{ changed, moved filter }

// protectedNames matches the protected names at any depth. A grant opens those in its
// own path, so beneath a grant that may have one, only deeper names count.
func (g *generator) protectedNames() refusals {
	grants := g.pathsOf(func(r policy.Rule) bool {
		return g.approves(r, "") && policy.MayHaveProtectedName(r.Path)
	})
	packaged := g.define("packaged", allOf(g.inPackages(), not(g.regex("/"+anyCase(".git")+andBeneath))))
	var changed, moved []filter
	for _, root := range append([]string{"/"}, grants...) {
		region, names := g.subpathLess(root, grants), scope{g, root}.refusals(packaged)
		if g.isProtectedItself(root) {
			names.changed = everywhere
		}
		changed, moved = append(changed, allOf(region, names.changed)), append(moved, allOf(region, names.moved))
	}
	return refusals{anyOf(changed...), anyOf(moved...)}
}

// isProtectedItself is true of a workspace that has a protected name, and no grant of its own.
func (g *generator) isProtectedItself(root string) bool {
	d := g.policy.MayWrite(policy.Target{Path: paths.Child(root, "file")}, policy.NoRepositories{})
	return d.Cause == policy.Protected && d.Root == root
}

// inPackages matches what lies in a folder of installed packages, beneath its governing rule.
func (g *generator) inPackages() filter {
	folder := "/" + anyCase(policy.PackageFolders()...) + "/"
	roots := g.pathsOf(func(r policy.Rule) bool {
		return slices.ContainsFunc(policy.PackageFolders(), func(name string) bool {
			return strings.Contains(policy.Fold(r.Path), name)
		})
	})
	return anyOf(allOf(g.regex(folder), not(each(roots, g.subpath))), each(roots, func(root string) filter {
		return allOf(g.subpathLess(root, roots), g.regexAfter(root, anyFolders+folder))
	}))
}

func (g *generator) envName() filter {
	start := "/" + anyCase(".env") + `(\.[^/]*)?`
	return allOf(g.regex(start+"$"), not(g.regex(start+`\.`+anyCase(policy.EnvTemplates()...)+"$")))
}

// gitData is the folders that git makes and removes in the course of its work.
const gitData = `/((objects|refs|logs|lfs|rr-cache)(/|$)|(rebase-merge|rebase-apply|sequencer)$)`

// scope matches names that lie beneath root.
type scope struct {
	*generator
	root string
}

func (s scope) refusals(packaged filter) refusals {
	_, holders := policy.ProtectedNames()
	endings := []string{anyCase(".git")}
	for _, pattern := range policy.ProtectedPatterns() {
		endings = append(endings, anyCase(pattern.Prefix)+"[^/]*"+anyCase(pattern.Suffix))
	}
	if s.policy.Profile.Restrictive() {
		endings = append(endings, anyCase(".gitignore"))
	}
	// These are fine as folders, but a folder could be moved there.
	files := allOf(anyOf(s.regex("/"+either(endings)+"$"), s.envName()), not(s.literal(s.root)))
	linked := s.inLinkedRepository("")
	// To make a folder and to move one in are the same to Seatbelt, and open holders have to be made.
	closed := slices.DeleteFunc(slices.Clone(holders), func(name string) bool { return policy.OpenHolder(name) != nil })
	grafts := anyOf(allOf(isLink, s.at(anyCase(holders...)+"$")), allOf(isFolder, s.at(anyCase(closed...)+"$")),
		allOf(linked, anyOf(isLink,
			allOf(isFolder, not(s.regex("/"+anyCase(".git")+"/[^/]+/[^/]+"+anyFolders+gitData))))))
	// What is protected stays so, though it hold a folder of packages.
	abovePackages := s.trees(anyFolders + "/" + anyCase(policy.PackageFolders()...) + "/")
	linkedSettings := s.inLinkedRepository(anyFolders + "/" +
		anyCase("config", "config.worktree", "commondir", "gitdir", "hooks"))
	return refusals{
		changed: anyOf(allOf(anyOf(s.trees(andBeneath), allOf(files, not(isFolder))), not(packaged)),
			abovePackages, linkedSettings),
		moved: allOf(anyOf(files, grafts), not(packaged)),
	}
}

// at matches expression from the start of any name.
func (s scope) at(expression string) filter {
	if s.root == "/" {
		return s.regex("/" + expression)
	}
	return s.regex("^" + anyCase(s.root) + anyFolders + "/" + expression)
}

// in matches expression from the start of a name in holder, which may be the root.
func (s scope) in(holder, expression string) filter {
	deeper := s.at(anyCase(holder) + "/" + expression)
	if _, name := paths.Split(s.root); policy.Fold(name) != holder {
		return deeper
	}
	return anyOf(deeper, s.regex("^"+anyCase(s.root)+"/"+expression))
}

// trees matches the names that are protected with all beneath them, where tail follows.
func (s scope) trees(tail string) filter {
	names, holders := policy.ProtectedNames()
	children := map[string][]string{}
	for _, name := range names {
		if holder, child, held := strings.Cut(name, "/"); held {
			children[holder] = append(children[holder], child)
		} else if !policy.IsEnvFile(name) {
			children[""] = append(children[""], name)
		}
	}
	return anyOf(s.at(anyCase(children[""]...)+tail), each(holders, func(holder string) filter {
		return s.in(holder, anyCase(children[holder]...)+tail)
	}))
}

// inLinkedRepository matches the git folders of submodules and worktrees, or what expression picks there.
func (s scope) inLinkedRepository(expression string) filter {
	root := policy.Fold(s.root) + "/"
	if strings.Contains(root, "/.git/modules/") || strings.Contains(root, "/.git/worktrees/") {
		return allOf(s.regex("^"+anyCase(s.root)+expression+andBeneath), not(s.literal(s.root)))
	}
	return s.in(".git", anyCase("modules", "worktrees")+expression+andBeneath)
}
