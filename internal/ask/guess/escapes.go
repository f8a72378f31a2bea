//go:build unix

package guess

import "strings"

// stripEscapes removes a terminal's colour codes and hyperlinks.
func stripEscapes(text string) string {
	var out strings.Builder
	for {
		plain, rest, found := strings.Cut(text, "\x1b")
		out.WriteString(plain)
		if !found || rest == "" {
			return out.String()
		}
		text = afterEscape(rest)
	}
}

// afterEscape skips the sequence that follows an escape character.
func afterEscape(text string) string {
	switch text[0] {
	case ']':
		// An unfinished one must not swallow the lines after it.
		if end := strings.IndexAny(text, "\a\x1b\n"); end >= 0 {
			return strings.TrimPrefix(text[end:], "\a")
		}
		return ""
	case '[':
		text = strings.TrimLeftFunc(text[1:], func(r rune) bool { return r >= ' ' && r <= '?' })
	default:
		text = strings.TrimLeftFunc(text, func(r rune) bool { return r >= ' ' && r <= '/' })
	}
	if text != "" && text[0] >= '0' && text[0] <= '~' {
		return text[1:]
	}
	return text
}
