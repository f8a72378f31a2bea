package shellrules

import "slices"

// Within reports whether every command of a line certainly starts with one of prefixes.
func Within(line string, prefixes [][]string) bool {
	s, err := scan(line)
	if err != nil || s.steered != "" || len(s.commands) == 0 {
		return false
	}
	for _, c := range s.commands {
		if !slices.ContainsFunc(prefixes, func(prefix []string) bool { return startsWith(c.words, prefix) }) {
			return false
		}
	}
	return true
}
