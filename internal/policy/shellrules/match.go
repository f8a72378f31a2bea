package shellrules

import (
	"path"
	"strings"
)

// match is how surely a rule's prefix describes a command.
type match int

const (
	none  match = iota
	maybe       // depends on a word that is not known
	loose       // but for the program's folder, or options in between
	exact
)

// hit is a rule that bears on a command.
type hit struct {
	rule  *Rule
	match match
}

func (h hit) decision() Decision {
	if h.match == maybe && h.rule.Decision == Deny {
		return Ask
	}
	return h.rule.Decision
}

// applicable returns the best exact rule, if any, then the inexact ones.
func applicable(rules []Rule, words []word) []hit {
	var hits []hit
	best := longest(rules, words)
	if best >= 0 {
		hits = append(hits, hit{&rules[best], exact})
	}
	for i, r := range rules {
		// The best rule overrides only what its own words spell out: one for
		// "git -C x" makes no exception to one for "git push".
		if best >= 0 {
			n := len(rules[best].Prefix)
			if (len(r.Prefix) < n || i <= best) && resemble(r.Prefix, words[:n]) != none {
				continue
			}
		}
		if m := resemble(r.Prefix, words); m != none {
			hits = append(hits, hit{&rules[i], m})
		}
	}
	return hits
}

// longest returns the index of the last of the longest exact rules, or -1.
func longest(rules []Rule, words []word) int {
	best := -1
	for i, r := range rules {
		if startsWith(words, r.Prefix) && (best < 0 || len(r.Prefix) >= len(rules[best].Prefix)) {
			best = i
		}
	}
	return best
}

func startsWith(words []word, prefix []string) bool {
	for i, p := range prefix {
		if i == len(words) || !words[i].is(p) {
			return false
		}
	}
	return true
}

// resemble matches a prefix while passing over options. It follows every
// reading of them at once.
func resemble(prefix []string, words []word) match {
	if words[0].many {
		return maybe
	}
	// at[k] is the surest way to have matched k words of the prefix, and
	// value[k] the same just after an option.
	n := len(prefix)
	at, value := make([]match, n+1), make([]match, n+1)
	if at[1] = sameProgram(words[0], prefix[0]); at[1] == none {
		return none
	}
	for _, w := range words[1:] {
		next, nextValue := make([]match, n+1), make([]match, n+1)
		next[n] = at[n]
		alone, valued := readings(prefix[0], w)
		for k := 1; k < n; k++ {
			if w.many {
				// It may also be no word at all, or several of the prefix.
				next[k] = max(next[k], min(max(at[k], value[k]), maybe))
				next[k+1] = min(next[k], sameWord(w, prefix[k]), maybe)
				next[n] = max(next[n], at[n])
			}
			next[k+1] = max(next[k+1], min(at[k], sameWord(w, prefix[k])))
			skip := min(at[k], w.option())
			next[k] = max(next[k], value[k])
			if alone {
				next[k] = max(next[k], skip)
			}
			if valued {
				nextValue[k] = skip
			}
			// An option of the rule counts after operands too.
			if strings.HasPrefix(prefix[k], "-") {
				next[k] = max(next[k], at[k])
			}
		}
		at, value = next, nextValue
	}
	return at[n]
}

// readings tells whether an option may stand alone, and whether it may take the
// next word. Knowing git's spares a question for git -C "$dir" status.
func readings(program string, w word) (alone, valued bool) {
	if program == "git" && !w.unknown {
		switch w.shown {
		case "-C", "-c", "--git-dir", "--work-tree":
			return false, true
		case "-P", "--no-pager":
			return true, false
		}
	}
	return true, !strings.Contains(w.lead, "=")
}

// sameProgram ignores case because some file systems do.
func sameProgram(w word, program string) match {
	program = path.Base(program)
	if name := w.program(); name != "" {
		if strings.EqualFold(name, program) {
			return loose
		}
		return none
	}
	if w.unknown && strings.HasSuffix(program, w.trail) {
		return maybe
	}
	return none
}

func sameWord(w word, text string) match {
	switch {
	case w.shown == text:
		return loose
	case w.mayBe(text):
		return maybe
	}
	return none
}
