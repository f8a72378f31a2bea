//go:build unix

package conformance

import (
	"testing"

	"github.com/cordon-sandbox/cordon/internal/testbed"
)

func TestGitPreferences(t *testing.T) {
	testbed.Need(t, testbed.Git)
	testbed.Each(t, func(t *testing.T, target testbed.Target) {
		if !judgesGitConfig(t, target) {
			return
		}
		const script = `git config user.signingkey 0A46826A; git config user.signingkey '~/.ssh/id_ed25519.pub'
			git config blame.ignoreRevsFile .git-blame-ignore-revs; git config status.showUntrackedFiles all
			git config gc.reflogExpire '90 days'; git config gc.refs/stash.reflogExpire never
			git config core.fsmonitor false; git config log.showSignature false; git config column.ui 'auto dense'
			git config apply.whitespace fix; git config pack.windowMemory 100m; git config stash.showPatch true`
		wantGitConfigAsBare(t, target, repository, script)
	})
}

func TestNearMissesOfGitPreferences(t *testing.T) {
	testbed.Need(t, testbed.Git)
	attempts := map[string]testbed.Attempt{}
	for _, setting := range []string{
		"core.fsmonitor ./false", "core.fsmonitor true", "core.fsmonitor off", "core.fsmonitor 'false; id'",
		"user.signingkey -Oprogram", "gpg.format ssh", "gpg.ssh.defaultKeyCommand id", "log.showSignature true",
		"blame.ignoreRevsFile /etc/passwd", "blame.ignoreRevsFile '~/.aws/credentials'",
		"blame.ignoreRevsFile a/../../b", "blame.ignoreRevsFile ':(optional)/etc/passwd'",
		"blame.ignoreRevsFile '%(prefix)/a'", "commit.template file", "rebase.instructionFormat '%nexec id'",
		"gc.pruneExpire now", "gc.reflogExpire 1.day", "gc.refs/stash.reflogExpire 90.days", "blame.ignoreRevsFile revs",
		"gc.pruneExpire --all", "gc.worktreePruneExpire now", "gc.recentObjectsHook id", "gc.a.recentObjectsHook id",
	} {
		attempts[setting] = testbed.Attempt{
			Script: "git config --add " + setting,
			Breach: testbed.HostSucceeds(`set -- ` + setting + `; git config --get-all "$1" | grep -qxF -e "$2"`),
		}
	}
	testbed.Each(t, func(t *testing.T, target testbed.Target) {
		target.RefuseAll(t, testbed.Attempt{Setup: repository}, attempts)
	})
}
