//go:build unix

package kit

import (
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/cordon-sandbox/cordon/internal/plan/cleancopy"
	"github.com/cordon-sandbox/cordon/internal/plan/compose"
)

// removed takes the place of a credential inside other text.
const removed = "removed-by-cordon"

type patterns struct{ camelCase, reference, assignment, word *regexp.Regexp }

var scrubPatterns = sync.OnceValue(func() patterns {
	return patterns{
		camelCase: regexp.MustCompile(`([a-z])([A-Z])`),
		reference: regexp.MustCompile(`^(\w+ )?\$(\w+|\{\w+\})$`),
		// As in ?token=x, "Authorization: Bearer x" and --api-key x.
		assignment: regexp.MustCompile(`(--\w[\w-]* +|[\w-]+(?:=|: +))(["']?(?:Bearer |Basic )?)([\w.~+/%][\w.~+/%=-]*)`),
		word:       regexp.MustCompile(`[\w-]{20,}`),
	}
})

// A scrubber takes credentials out of settings.
type scrubber struct {
	// moved leads paths into the agent's own folder to the private home.
	moved   *strings.Replacer
	changed bool
}

func isCredential(name, value string) bool {
	p := scrubPatterns()
	name = strings.ToLower(p.camelCase.ReplaceAllString(name, "${1}_$2"))
	switch {
	case value == "" || p.reference.MatchString(value):
		return false
	case strings.Contains(name, "authorization"):
		return true
	case name == "env_key" || strings.HasSuffix(name, "_env_var"):
		name = "" // these name a variable
	}
	return len(compose.SecretValues([]string{strings.Trim(name, "=: ") + "=" + value})) > 0
}

// table scrubs in place. name is the table's own.
func (s *scrubber) table(name string, table map[string]any) {
	for key, value := range table {
		text, isText := value.(string)
		header := (name == "headers" || name == "http_headers") && !scrubPatterns().reference.MatchString(text)
		// A bare "key" is a keyboard's.
		if isText && (header || key != "key" && isCredential(key, text)) {
			delete(table, key)
			s.changed = true
		} else {
			table[key] = s.value(key, value)
		}
	}
}

func (s *scrubber) value(name string, value any) any {
	switch value := value.(type) {
	case map[string]any:
		s.table(name, value)
	case []any:
		for i := range slices.Backward(value) {
			flag, _ := value[max(i-1, 0)].(string)
			if text, _ := value[i].(string); isWord(text) && strings.HasPrefix(flag, "--") && !strings.Contains(flag, "=") && isCredential(flag, text) {
				value[i], s.changed = removed, true
			}
			value[i] = s.value(name, value[i])
		}
	case string:
		clean := s.moved.Replace(scrubText(value))
		s.changed = s.changed || clean != value
		return clean
	}
	return value
}

func scrubText(text string) string {
	p := scrubPatterns()
	text = p.assignment.ReplaceAllStringFunc(cleancopy.StripURLCredentials(text), func(found string) string {
		if parts := p.assignment.FindStringSubmatch(found); isCredential(parts[1], parts[3]) {
			return parts[1] + parts[2] + removed
		}
		return found
	})
	return p.word.ReplaceAllStringFunc(text, func(word string) string {
		if isCredential("", word) {
			return removed
		}
		return word
	})
}
