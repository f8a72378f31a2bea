package policy

import (
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

// pathsOf draws from few names, so that rules nest and collide often.
func pathsOf(names ...string) *rapid.Generator[string] {
	return rapid.Custom(func(t *rapid.T) string {
		root := rapid.SampledFrom([]string{home, workspace}).Draw(t, "root")
		parts := rapid.SliceOfN(rapid.SampledFrom(names), 0, 3).Draw(t, "names")
		return strings.Join(append([]string{root}, parts...), "/")
	})
}

func grantsOn(paths *rapid.Generator[string], makers ...func(string) Rule) *rapid.Generator[[]Rule] {
	return rapid.SliceOfN(rapid.Custom(func(t *rapid.T) Rule {
		return rapid.SampledFrom(makers).Draw(t, "kind")(paths.Draw(t, "path"))
	}), 0, 6)
}

var (
	plainPath = pathsOf("a", "ab", "b")
	anyPath   = pathsOf("a", ".ssh", ".git", "hooks", ".env", "k.pem", "deploy", "keys", "node_modules")
	anyGrants = grantsOn(anyPath, read, write, yes)
	anyTarget = rapid.Custom(func(t *rapid.T) Target {
		return Target{anyPath.Draw(t, "path"), rapid.SampledFrom([]Kind{File, Folder, Graft, Planted}).Draw(t, "kind")}
	})
)

func TestDeepestRuleWinsAndDenyWinsATie(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		grants, path := grantsOn(plainPath, read, write).Draw(t, "grants"), plainPath.Draw(t, "target")
		want := false
		for at := path; at != ""; at = at[:strings.LastIndexByte(at, '/')] {
			if denied := slices.Contains(grants, read(at)); denied || at == workspace || slices.Contains(grants, write(at)) {
				want = !denied
				break
			}
		}
		if d := sample(grants...).MayWrite(Target{Path: path}, noRepositories); d.Allowed() != want {
			t.Fatalf("got %+v, want allowed to be %v", d, want)
		}
	})
}

func TestOrderOfRulesDoesNotMatter(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		grants, target := anyGrants.Draw(t, "grants"), anyTarget.Draw(t, "target")
		p, q := sample(grants...), sample(rapid.Permutation(grants).Draw(t, "shuffled")...)
		if p.MayRead(target) != q.MayRead(target) || p.MayWrite(target, noRepositories) != q.MayWrite(target, noRepositories) {
			t.Fatal("the decisions differ")
		}
	})
}

func TestWhatIsWritableIsReadable(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		p, target := sample(anyGrants.Draw(t, "grants")...), anyTarget.Draw(t, "target")
		if d := p.MayRead(target); !d.Allowed() && p.MayWrite(target, noRepositories).Allowed() {
			t.Fatalf("writable, but reading gives %+v", d)
		}
	})
}

func TestAnswersOpenNothingConcealed(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		p, target := sample(grantsOn(anyPath, read, write).Draw(t, "grants")...), anyTarget.Draw(t, "target")
		answered := p.With(grantsOn(anyPath, yes, approved).Draw(t, "answers")...).With(yes(target.Path), approved(target.Path))
		if before, after := p.MayRead(target).Cause, answered.MayRead(target).Cause; before != after {
			t.Fatalf("answers turned %q into %q", before, after)
		}
	})
}

func TestGrantsOnOrdinaryFoldersOpenNoProtectedName(t *testing.T) {
	names, _ := ProtectedNames()
	rapid.Check(t, func(t *rapid.T) {
		p := sample(grantsOn(plainPath, write, yes).Draw(t, "grants")...)
		name := rapid.SampledFrom(names).Draw(t, "name")
		if rapid.Bool().Draw(t, "upper case") {
			name = strings.ToUpper(name)
		}
		if d := p.MayWrite(Target{Path: plainPath.Draw(t, "folder") + "/" + name}, noRepositories); d.Cause != Protected {
			t.Fatalf("got %+v", d)
		}
	})
}

func TestEscapeGlobMatchesOnlyItsPath(t *testing.T) {
	path := rapid.StringMatching(`/[ab*?\[\]{},\\é]{1,4}`)
	rapid.Check(t, func(t *rapid.T) {
		hidden, other := path.Draw(t, "hidden"), path.Draw(t, "other")
		p := Policy{Hide: []string{EscapeGlob(hidden)}}
		if !p.MatchesHide(hidden) || p.MatchesHide(other) != (other == hidden) {
			t.Fatalf("the pattern is %q", p.Hide[0])
		}
	})
}

func TestWithLeavesItsReceiverAlone(t *testing.T) {
	// Spare capacity is what would let two widened policies share a rule.
	p := &Policy{Rules: make([]Rule, 0, 4)}
	first, second := p.With(write("/a")), p.With(write("/b"))
	if len(p.Rules) != 0 || first.Rules[0].Path != "/a" || second.Rules[0].Path != "/b" {
		t.Errorf("got %v, %v and %v", p.Rules, first.Rules, second.Rules)
	}
}
