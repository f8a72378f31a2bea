package policy

import (
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
)

func TestAnIndexChangesNoDecision(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	somePath := func() string {
		path := ""
		for range random.IntN(6) {
			path += []string{"/a", "/ab", "/b", "/.git", "/secret"}[random.IntN(5)]
		}
		return max(path, "/")
	}
	someRules := func(count int) (rules []Rule) {
		for range count {
			rules = append(rules, Rule{Path: somePath(), Writable: random.IntN(2) == 0, Source: Source(random.IntN(4))})
		}
		return rules
	}
	changes := map[string]func(*Policy) *Policy{
		"as indexed": func(p *Policy) *Policy { return p },
		"widened":    func(p *Policy) *Policy { return p.With(someRules(random.IntN(200))...) },
		"read-only":  (*Policy).WithReadOnlyWorkspace,
		"appended":   func(p *Policy) *Policy { p.Rules = append(p.Rules, someRules(9)...); return p },
		"cut":        func(p *Policy) *Policy { p.Rules = slices.Delete(p.Rules, 3, 9); return p },
		"replaced":   func(p *Policy) *Policy { p.Rules = someRules(len(p.Rules)); return p },
	}
	for _, name := range slices.Sorted(maps.Keys(changes)) {
		p := &Policy{Workspace: "/a/b", Secrets: []string{"/a/secret"}, Rules: slices.Grow(someRules(200), 9)}
		p.Index()
		if p.indexed().count != 200 {
			t.Fatal("nothing was indexed")
		}
		p = changes[name](p)
		plain := *p
		plain.index = index{}
		for range 2000 {
			target := Target{Path: somePath(), Kind: Kind(random.IntN(3))}
			for _, op := range []Op{Read, Write} {
				got, want := p.Decide(op, target, NoRepositories{}), plain.Decide(op, target, NoRepositories{})
				if got != want || p.GrantsBeneath(target.Path) != plain.GrantsBeneath(target.Path) {
					t.Fatalf("%s: %s of %+v gives %+v, want %+v", name, op, target, got, want)
				}
			}
		}
	}
}
