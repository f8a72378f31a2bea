//go:build unix

package approval

import (
	"slices"
	"strings"

	"github.com/cordon-sandbox/cordon/internal/base/paths"
	"github.com/cordon-sandbox/cordon/internal/policy"
	"github.com/cordon-sandbox/cordon/internal/policy/gitrepo"
	"github.com/cordon-sandbox/cordon/internal/proto/wire"
)

// checkoutVerbs are the git commands that fill a working tree from commits.
var checkoutVerbs = []string{
	"checkout", "switch", "restore", "reset", "merge", "pull", "rebase",
	"cherry-pick", "revert", "stash", "clone", "bisect",
}

// isCheckout reports whether git is writing a protected file of a working tree
// that is otherwise writable. Git's own files and Cordon's are asked one by one.
func (d *Desk) isCheckout(b wire.Blocked, decision policy.Decision) bool {
	if b.Git == nil || b.Op != policy.Write || decision.Cause != policy.Protected || !decision.Rule.Writable ||
		!slices.Contains(checkoutVerbs, b.Git.Verb) || b.Target.Kind == policy.Planted ||
		d.policy.ConcealsBeneath(b.Target.Path) {
		return false
	}
	top := gitrepo.WorkingTree(b.Target.Path)
	inside := policy.Fold(b.Target.Path[len(top):]) + "/"
	return top != "" && !gitrepo.InGitFolder(b.Target) &&
		!strings.Contains(inside, "/.git/") && !strings.Contains(inside, "/.cordon/") &&
		!slices.ContainsFunc(d.policy.Protected, func(root string) bool { return paths.Within(b.Target.Path, root) })
}

// askCheckout asks once for all the protected files that one git command
// writes. Each is then granted for a single call, and to that command alone.
func (d *Desk) askCheckout(b wire.Blocked, decision policy.Decision) wire.Reply {
	top := gitrepo.WorkingTree(b.Target.Path)
	key := "git " + b.Git.Process + " " + top
	q := Question{
		Op: string(policy.Write), Target: top, Process: b.Process,
		Reason: "git " + b.Git.Verb + " would check out protected files, starting with " + b.Target.Path[len(top)+1:] +
			"; a yes lets this one git command write the protected files of this working tree, " +
			"but not hooks or config in .git",
	}
	if d.inquire(q, key, func(earlier *inquiry) bool { return earlier.unit == key }, nil, func(Answer) {}) == Deny {
		d.denyFile(b, decision)
		return wire.Reply{}
	}
	d.grant(q.Op, b.Target.Path, b.Process, Once)
	rule := Saved{Op: q.Op, Target: b.Target.Path, Protected: true}.Rule("checkout")
	return wire.Reply{ThisCallOnly: true, Grants: []policy.Rule{rule}}
}
