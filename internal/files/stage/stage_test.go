//go:build unix

package stage

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/cordon-sandbox/cordon/internal/base/hint"
	"github.com/cordon-sandbox/cordon/internal/policy"
)

func TestLifecycle(t *testing.T) {
	s := newStage(t, t.TempDir())
	shell(t, s.Workspace, "echo a >a; mkdir -p ../stage/tree/interrupted; touch ../stage/unfinished")
	if _, err := s.Changes(context.Background(), nil, unprotected); err == nil || s.Exists() {
		t.Fatal("an interrupted copy exists")
	}
	must(t, s.Create(context.Background()))
	want := snap(t, s.Workspace)
	wantTree(t, s.Tree(), want)
	shell(t, s.Tree(), "mkdir -p d/e; ln -s ../../../../workspace d/e/out; chmod 0 d/e; chmod 500 d")
	must(t, s.Discard(context.Background()))
	must(t, s.Discard(context.Background()))
	if _, err := os.Lstat(s.Dir); err == nil || s.Exists() {
		t.Fatal("something was left")
	}
	wantTree(t, s.Workspace, want)
}

func TestBadPathsHaveHints(t *testing.T) {
	s := staged(t, "echo a >a")
	shell(t, s.Tree(), "echo b >ab")
	for _, path := range []string{"", "..", "x/../../ab", "/ab", "a"} {
		var hinted *hint.Error
		if _, err := s.Apply(context.Background(), []string{"ab", path}, unprotected, nil); !errors.As(err, &hinted) {
			t.Errorf("%q: %v", path, err)
		}
	}
	wantPaths(t, apply(t, s, "./").Applied, "ab")
}

func TestConflicts(t *testing.T) {
	s := staged(t, "mkdir d; echo 1 | tee both same d/old")
	shell(t, s.Tree(), "echo 2 | tee both same; rm -r d")
	shell(t, s.Workspace, "echo 3 | tee both d/mine; echo 2 >same")
	result := apply(t, s)
	wantPaths(t, result.Conflicts, "both d")
	wantPaths(t, result.Applied, "d/old")
	if got := shell(t, s.Workspace, "cat both d/mine"); got != "3\n3\n" {
		t.Fatal(got)
	}
}

func TestLinksLeadNowhere(t *testing.T) {
	s := staged(t, "mkdir ../out theirs mine; echo secret >../out/f; echo 1 | tee theirs/f mine/f f; ln -s ../out was")
	out := filepath.Join(s.Workspace, "../out")
	want := snap(t, out)
	shell(t, s.Tree(), "rm -r theirs f was; ln -s ../../out theirs; ln -s ../../out/f f; mkdir was; echo 2 | tee was/f mine/f mine/new")
	shell(t, s.Workspace, "rm -r mine; ln -s ../out mine")
	if diff := diffOf(t, s, unprotected, false); strings.Contains(diff, "secret") {
		t.Fatal(diff)
	}
	result := apply(t, s)
	wantPaths(t, result.Conflicts, "mine/f mine/new")
	wantPaths(t, result.Applied, "f theirs theirs/f was was/f")
	wantTree(t, out, want)
}

const repository = "git init -q --template=; echo 1 >f; touch -t 200101010000 f; git add f; git commit -qm one"

func gitRules(path string, kind policy.Kind) bool {
	return kind == policy.Planted || strings.HasSuffix(path, "/.git/config")
}

func TestRefreshedIndexIsNoChange(t *testing.T) {
	for _, version := range []string{"2", "4"} {
		s := staged(t, repository+"; git update-index --index-version "+version)
		shell(t, s.Tree(), "touch -t 200201010000 f; git status")
		wantPaths(t, changesOf(t, s, unprotected), "")
		for _, name := range []string{"g", "h"} {
			shell(t, s.Tree(), "echo 2 >"+name+"; git add .; git commit -qm more")
			shell(t, s.Workspace, "touch -t 200301010000 *; git status")
			wantPaths(t, apply(t, s).Conflicts, "")
		}
		if got := shell(t, s.Workspace, "git fsck; git status --short; git rev-list --count HEAD"); got != "3\n" {
			t.Fatal(got)
		}
	}
}

func TestGitFolderIsWholeOrNothing(t *testing.T) {
	s := staged(t, repository)
	shell(t, s.Tree(), "echo 2 >f; git commit -qam two")
	apply(t, s, ".git/index")
	wantPaths(t, changesOf(t, s, unprotected), "f")
	shell(t, s.Tree(), "echo 3 >f; git commit -qam three")
	shell(t, s.Workspace, "echo mine >g; git add g")
	wantPaths(t, apply(t, s).Applied, "f")
}

func TestProtectedNeedsAYes(t *testing.T) {
	s := staged(t, repository)
	var asked []Change
	answer := func(yes bool) Result {
		asked = nil
		result, err := s.Apply(context.Background(), nil, gitRules, func(c Change) bool {
			asked = append(asked, c)
			return yes
		})
		must(t, err)
		return result
	}
	shell(t, s.Tree(), "git config user.name Ada")
	wantPaths(t, answer(false).Applied, ".git/config")
	wantPaths(t, asked, "")

	shell(t, s.Tree(), "git config core.pager less; echo 2 | tee f .git/note")
	if diff := diffOf(t, s, gitRules, false); !strings.Contains(diff, "# +\tpager = less") || strings.Contains(diff, "note") {
		t.Fatal(diff)
	}
	result := answer(false)
	wantPaths(t, asked, ".git/config")
	wantPaths(t, result.Applied, "f")
	wantPaths(t, result.Withheld, ".git/config .git/note")
	wantPaths(t, answer(true).Applied, ".git/config .git/note")
}

func TestNewBareRepositoryIsProtected(t *testing.T) {
	const config, rest = "mkdir b; printf '[core]\\npager = less\\n' >b/config", "mkdir b/objects; echo x >b/HEAD"
	for _, c := range []struct{ host, copied, withheld string }{
		{"", config + ";" + rest, "b/config"},
		{config, rest, "b/HEAD b/objects"},
	} {
		s := staged(t, c.host)
		shell(t, s.Tree(), c.copied)
		result, err := s.Apply(context.Background(), nil, gitRules, nil)
		must(t, err)
		wantPaths(t, result.Withheld, c.withheld)
	}
}

func TestEditAfterTheQuestionIsNotApplied(t *testing.T) {
	s := staged(t, "echo 1 >f")
	want := snap(t, s.Workspace)
	shell(t, s.Tree(), "echo 2 >f")
	rewrite := func(Change) bool { shell(t, s.Tree(), "echo 3 >f"); return true }
	if _, err := s.Apply(context.Background(), nil, nil, rewrite); err == nil {
		t.Error("no error")
	}
	wantTree(t, s.Workspace, want)
	wantPaths(t, apply(t, s).Applied, "f")
}

func TestFolderMadeOnBothSides(t *testing.T) {
	s := staged(t, "")
	shell(t, s.Tree(), "mkdir d; echo 1 >d/f")
	shell(t, s.Workspace, "mkdir -m 700 d")
	wantPaths(t, apply(t, s).Applied, "d/f")
	want := Change{Path: "d", Status: "mode", Kind: "folder", OldMode: "0700", NewMode: "0755", Conflict: true}
	if got := changesOf(t, s, unprotected); len(got) != 1 || got[0] != want {
		t.Fatalf("%+v", got)
	}
}
