// Package shellrules applies command rules to a bash line without running it.
//
// A rule widens only a command that it matches exactly, and restricts each
// command that it may match. The rules see the line alone, not what a script
// or a program goes on to run: the sandbox is the boundary.
package shellrules

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// Judgement is what the rules say of a whole line.
type Judgement struct {
	Profile  Profile
	Decision Decision
	// Deciding holds the rules behind an ask or a deny.
	Deciding []Rule
	// Reason is one line for a person, free of control characters.
	Reason string
	// Redirections are those that name a file, as written: escape them for display.
	Redirections []string
	// Prefix is safe to save as a rule for this line, or nil.
	Prefix []string
}

// Judge gives a line the narrowest profile and the strictest decision among
// its commands. A command that no rule gives a profile gets fallback, which is
// ReadOnly if empty. Only rules can make a line Unsandboxed.
func Judge(line string, rules []Rule, fallback Profile) (Judgement, error) {
	rules, err := Canonical(rules)
	if err != nil {
		return Judgement{}, err
	}
	if fallback, err = ParseProfile(string(fallback)); err != nil {
		return Judgement{}, err
	}
	fallback = narrower(cmp.Or(fallback, ReadOnly), WorkspaceWrite)
	s, err := scan(line)
	if err != nil {
		return Judgement{}, err
	}

	j := Judgement{Decision: Allow, Redirections: s.redirections}
	var hits []hit
	var working []command
	for _, c := range s.commands {
		found := applicable(rules, c.words)
		hits = append(hits, found...)
		own := len(found) > 0 && found[0].match == exact
		if c.neutral && !own {
			s.complicate("not every command has that rule")
		} else {
			working = append(working, c)
		}
		if !own && !c.neutral {
			j.narrow(fallback, "no rule gives "+quoted(c.words[0].shown)+" a profile")
		}
		for _, h := range found {
			j.Decision = stricter(j.Decision, h.decision())
			r := h.rule
			switch {
			case h.match != maybe && r.Profile != "":
				j.narrow(r.Profile, fmt.Sprintf("the rule for %s gives %s", r.name(), r.Profile))
			case h.match == exact && !c.neutral:
				j.narrow(fallback, "the rule for "+r.name()+" gives no profile")
			}
			if h.match == loose && r.Profile != "" && c.neutral {
				j.narrow(fallback, "the rule for "+r.name()+" is not matched exactly")
			}
			if h.match == exact && r.Profile == "" {
				s.complicate("not every command has that rule")
			}
		}
	}
	if j.Profile == "" {
		j.narrow(fallback, "no rule gives the line a profile")
	}
	if s.steered != "" {
		j.narrow(fallback, "setting "+quoted(s.steered)+" can change what runs")
	}
	if s.complication != "" {
		j.narrow(WorkspaceWrite, "not Unsandboxed, because "+s.complication)
	}
	j.explain(hits)
	if j.Decision != Deny && s.steered == "" && !s.wrapped {
		j.Prefix = commonPrefix(working, rules)
	}
	return j, nil
}

// narrow keeps the reason of the first command to need the narrowest profile.
func (j *Judgement) narrow(p Profile, reason string) {
	if p = narrower(j.Profile, p); p != j.Profile {
		j.Profile, j.Reason = p, reason
	}
}

// explain names the rules behind an ask or a deny.
func (j *Judgement) explain(hits []hit) {
	if j.Decision == Allow {
		return
	}
	var seen []*Rule
	for _, h := range hits {
		if h.decision() != j.Decision || slices.Contains(seen, h.rule) {
			continue
		}
		if seen == nil {
			j.Reason = fmt.Sprintf("the rule for %s says %s", h.rule.name(), h.rule.Decision)
			if h.match == maybe {
				j.Reason += ", and a part of the line that is not known until it runs might match it"
			}
		}
		seen = append(seen, h.rule)
		j.Deciding = append(j.Deciding, *h.rule)
	}
}

func (r Rule) name() string { return quoted(strings.Join(r.Prefix, " ")) }

func quoted(text string) string { return fmt.Sprintf("%.60q", text) }
