package registries

import (
	"iter"
	"strings"
)

// yamlValues yields the keys that lead to each line of block-style YAML, and the line's value. A list's items come
// under the list's key. The keys are valid until the next line. A full parser would slow every start.
func yamlValues(text string) iter.Seq2[[]string, string] {
	return func(yield func([]string, string) bool) {
		var keys []string
		var indents []int
		for raw := range strings.Lines(text) {
			line := uncomment(raw)
			if line == "" || line == "---" {
				continue
			}
			indent := len(raw) - len(strings.TrimLeft(raw, " "))
			value, isItem := strings.CutPrefix(line, "- ")
			if isItem {
				indent++ // An item may line up with its list's key.
			}
			for len(keys) > 0 && indents[len(keys)-1] >= indent {
				keys, indents = keys[:len(keys)-1], indents[:len(keys)-1]
			}
			if key, rest, isPair := strings.Cut(line+" ", ": "); isPair && !isItem {
				keys, indents, value = append(keys, unquote(key)), append(indents, indent), rest
			}
			if len(keys) > 0 && !yield(keys, unquote(value)) {
				return
			}
		}
	}
}

func unquote(text string) string { return strings.Trim(text, " \t\"'") }
