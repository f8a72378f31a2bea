package policy

import (
	"iter"

	"github.com/cordon-sandbox/cordon/internal/base/paths"
)

// fewRules is how many rules are searched sooner than they are indexed.
const fewRules = 64

// index finds rules by path, so that a decision costs the same with thousands of saved grants as with none.
// It describes the first count rules of the slice that starts at first, and is never changed.
// last is the path of the last of them, which differs once a rule has been put in or taken out.
type index struct {
	first *Rule
	count int
	last  string
	// at has the places of the rules for each path, and above each folder that has a rule beneath it.
	at    map[string][]int
	above map[string]bool
}

// Index speeds up the decisions of a policy with many rules. Rules may be appended afterwards,
// or the whole slice replaced, but none may be moved or given another path in place.
func (p *Policy) Index() {
	count := len(p.Rules)
	if count-p.indexed().count <= fewRules+count/fewRules {
		return
	}
	x := index{&p.Rules[0], count, p.Rules[count-1].Path, make(map[string][]int, count), map[string]bool{}}
	for i := range p.Rules {
		path := p.Rules[i].Path
		x.at[path] = append(x.at[path], i)
		for folder := range ancestors(path) {
			if folder != path {
				x.above[folder] = true
			}
		}
	}
	p.index = x
}

// indexed returns the index, or an empty one if it describes another slice.
func (p *Policy) indexed() index {
	x := p.index
	if x.count > 0 && x.count <= len(p.Rules) && x.first == &p.Rules[0] && x.last == p.Rules[x.count-1].Path {
		return x
	}
	return index{}
}

// ancestors yields each folder that [paths.Within] finds path in, from the root down to path itself.
func ancestors(path string) iter.Seq[string] {
	return func(yield func(string) bool) {
		if !yield("/") {
			return
		}
		for end := 0; end <= len(path); end++ {
			if (end == len(path) || path[end] == '/') && path[:end] != "/" && !yield(path[:end]) {
				return
			}
		}
	}
}

// over yields the rules that hold for path. Those with the same path come in their order.
func (p *Policy) over(path string) iter.Seq[*Rule] {
	return func(yield func(*Rule) bool) {
		x := p.indexed()
		if x.count > 0 {
			for folder := range ancestors(path) {
				for _, i := range x.at[folder] {
					if !yield(&p.Rules[i]) {
						return
					}
				}
			}
		}
		for i := x.count; i < len(p.Rules); i++ {
			if r := &p.Rules[i]; paths.Within(path, r.Path) && !yield(r) {
				return
			}
		}
	}
}
