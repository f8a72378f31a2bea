//go:build unix

package seatbelt

import (
	"errors"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/cordon-sandbox/cordon/internal/policy"
)

// Seatbelt's regular expressions have no flags and no (?:). These parts also do
// without the dot, and mean the same whether it matches bytes or characters.
const (
	anyFolders  = `(/[^/]+)*`
	andBeneath  = `(/|$)`
	notASCII    = `[^ -~]+`
	anyOneThing = `([^/]|` + notASCII + `)`
)

func either(expressions []string) string {
	if len(expressions) == 1 {
		return expressions[0]
	}
	return "(" + strings.Join(expressions, "|") + ")"
}

// anyCase returns the expression that matches any of texts, in each spelling
// that a case-blind file system takes for it.
func anyCase(texts ...string) string {
	expressions := make([]string, len(texts))
	for i, text := range texts {
		for text != "" {
			expression, size := spellings(text)
			expressions[i], text = expressions[i]+expression, text[size:]
		}
	}
	return either(expressions)
}

// spellings covers the first character of text, or the first two if a ligature does.
func spellings(text string) (expression string, size int) {
	var signs []string
	for _, ligature := range policy.Ligatures() {
		if len(text) >= 2 && strings.EqualFold(text[:2], ligature.Letters) {
			signs = append(signs, anyCase(ligature.Sign))
		}
	}
	if signs != nil {
		return either(append(signs, cases(rune(text[0]))+cases(rune(text[1])))), 2
	}
	first, size := utf8.DecodeRuneInString(text)
	if first == utf8.RuneError {
		return text[:size], size
	}
	return cases(first), size
}

func cases(character rune) string {
	if strings.ContainsRune(`\.+*?()|[]{}^$`, character) {
		return `\` + string(character)
	}
	var narrow string
	var wide []string
	for other := unicode.SimpleFold(character); ; other = unicode.SimpleFold(other) {
		if other < utf8.RuneSelf {
			narrow += string(other)
		} else {
			wide = append(wide, string(other))
		}
		if other == character {
			break
		}
	}
	if len(narrow) > 1 {
		narrow = "[" + narrow + "]"
	}
	if character == 'i' || character == 'I' {
		wide = append(wide, "\u0130", "\u0131")
	}
	if narrow != "" {
		wide = append(wide, narrow)
	}
	return either(wide)
}

// glob is a pattern with no braces, cut at its slashes.
type glob []string

const maxGlobs = 256

// globsOf spells out the braces of an absolute pattern.
func globsOf(pattern string) (globs []glob, err error) {
	for pending := []string{pattern}; len(pending) > 0; pending = pending[1:] {
		if len(globs)+len(pending) > maxGlobs {
			return nil, errors.New("its braces give too many alternatives")
		}
		if choices := firstChoices(pending[0]); choices != nil {
			pending = append(pending, choices...)
		} else {
			globs = append(globs, strings.FieldsFunc(pending[0], func(r rune) bool { return r == '/' }))
		}
	}
	return globs, nil
}

// firstChoices returns pattern with each choice of its first braces, or nil if it has none.
func firstChoices(pattern string) (patterns []string) {
	var marks []int
	for i, depth := 0, 0; i < len(pattern); i += tokenSize(pattern[i:]) {
		if pattern[i] == '{' {
			depth++
		}
		if depth == 1 && strings.IndexByte("{,}", pattern[i]) >= 0 {
			marks = append(marks, i)
		}
		if pattern[i] != '}' || depth == 0 {
			continue
		}
		if depth--; depth == 0 {
			for k := range len(marks) - 1 {
				patterns = append(patterns, pattern[:marks[0]]+pattern[marks[k]+1:marks[k+1]]+pattern[i+1:])
			}
			break
		}
	}
	return patterns
}

// tokenSize is the length of the escape, class or byte that pattern starts with.
func tokenSize(pattern string) int {
	switch pattern[0] {
	case '\\':
		return min(2, len(pattern))
	case '[':
		for i := 1; i < len(pattern); i++ {
			switch pattern[i] {
			case ']':
				return i + 1
			case '\\':
				i++
			}
		}
	}
	return 1
}

// expression matches what g does, in any letter case.
func (g glob) expression() string {
	var whole strings.Builder
	for _, part := range g {
		if part == "**" {
			whole.WriteString(anyFolders)
			continue
		}
		plain := "/"
		for part != "" {
			token := part[:tokenSize(part)]
			switch part = part[len(token):]; {
			case token == "*":
				whole.WriteString(anyCase(plain) + "[^/]*")
			case token == "?":
				whole.WriteString(anyCase(plain) + anyOneThing)
			case token[0] == '[' && len(token) > 1:
				whole.WriteString(anyCase(plain) + classExpression(token))
			default:
				plain += token[len(token)-1:]
				continue
			}
			plain = ""
		}
		whole.WriteString(anyCase(plain))
	}
	return whole.String()
}

// classExpression lists a class's printable ASCII, and takes all else as a match.
func classExpression(class string) string {
	choices := []string{notASCII}
	for character := ' '; character <= '~'; character++ {
		if choice := cases(unicode.ToLower(character)); character != '/' &&
			doublestar.MatchUnvalidated(class, string(character)) && !slices.Contains(choices, choice) {
			choices = append(choices, choice)
		}
	}
	return either(choices)
}

// beneath returns what is left of g to match beneath a folder with these names.
func (g glob) beneath(names []string) []glob {
	switch {
	case len(g) == 0:
		return nil
	case len(names) == 0:
		return []glob{g}
	case g[0] == "**":
		return append(g[1:].beneath(names), g.beneath(names[1:])...)
	case doublestar.MatchUnvalidated(g[0], names[0]) ||
		doublestar.MatchUnvalidated(policy.Fold(g[0]), policy.Fold(names[0])):
		return g[1:].beneath(names[1:])
	}
	return nil
}
