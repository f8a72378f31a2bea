//go:build unix

package guess

import (
	"strconv"
	"strings"
	"unicode/utf8"
)

// quotedStrings returns the values of the quoted strings in text.
func quotedStrings(text string) []string {
	var found []string
	for i := 0; i < len(text); i++ {
		// Inside a word it is an apostrophe.
		if i > 0 && !strings.Contains(" \t([=", text[i-1:i]) {
			continue
		}
		if value, rest, ok := cutQuoted(text[i:]); ok {
			found = append(found, value)
			i = len(text) - len(rest)
		}
	}
	return found
}

// cutQuoted reads a quoted string from the start of text.
func cutQuoted(text string) (value, rest string, ok bool) {
	if value, rest, ok = cutShellWord(text); ok {
		return value, rest, true
	}
	for _, q := range [...]struct{ open, closers string }{{"'", "'"}, {`"`, `"`}, {"‘", "’"}, {"“", "”"}, {"`", "`'"}} {
		body, opened := strings.CutPrefix(text, q.open)
		if !opened {
			continue
		}
		for i, r := range body {
			if strings.ContainsRune(q.closers, r) && endsWord(body[i+utf8.RuneLen(r):]) {
				return unescape(body[:i]), body[i+utf8.RuneLen(r):], true
			}
		}
	}
	return "", "", false
}

// cutShellWord reads the pieces into which coreutils breaks a name that holds
// a control character, or quotes of both kinds.
func cutShellWord(text string) (value, rest string, ok bool) {
	var out strings.Builder
	pieces := 0
	for ; ; pieces++ {
		if after, found := strings.CutPrefix(text, `\'`); found && pieces > 0 {
			out.WriteByte('\'')
			text = after
			continue
		}
		body, escaped := strings.CutPrefix(text, "$")
		body, opened := strings.CutPrefix(body, "'")
		if !opened {
			break
		}
		piece, after, closed := strings.Cut(body, "'")
		if !closed {
			break
		}
		if escaped {
			piece = unescape(piece)
			pieces++ // only a shell word is written so
		}
		out.WriteString(piece)
		text = after
	}
	return out.String(), text, pieces > 1 && endsWord(text)
}

func endsWord(rest string) bool { return rest == "" || strings.Contains(" \t:,.;)]}", rest[:1]) }

// unescape decodes C escapes, and keeps a backslash that starts none.
func unescape(text string) string {
	var out []byte
	for text != "" {
		if len(text) > 1 && text[0] == '\\' {
			if text[1] == '\'' || text[1] == '"' {
				text = text[1:]
			} else if r, wide, rest, err := strconv.UnquoteChar(text, 0); err == nil {
				if text = rest; wide {
					out = utf8.AppendRune(out, r)
				} else {
					out = append(out, byte(r))
				}
				continue
			}
		}
		out, text = append(out, text[0]), text[1:]
	}
	return string(out)
}
