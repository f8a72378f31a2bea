package audit

import (
	"strings"

	"github.com/cordon-sandbox/cordon/internal/base/secret"
)

// role is what a text's place in a command says about it.
type role int

const (
	// prose is free text or a shell line: a value ends at a space.
	prose role = iota
	// argument is one word of a command: NAME=VALUE runs to its end.
	argument
	// secretValue follows a flag such as --password.
	secretValue
	// login follows a flag such as --user, and may be NAME:PASSWORD.
	login
)

func proseRole(string) role { return prose }

func isLoginFlag(word string) bool { return word == "-u" || word == "--user" || word == "--proxy-user" }

func argumentRole(previous string) role {
	switch {
	case previous == "", previous == "-c", previous == "-lc", previous == "-ec", previous == "-ic":
		return prose
	case isLoginFlag(previous):
		return login
	case strings.EqualFold(previous, "bearer"),
		previous[0] == '-' && wordEnd(previous, 0) == len(previous) && secret.Parameter(previous):
		return secretValue
	}
	return argument
}

// findShapes returns the parts of text that look like secrets.
func findShapes(text string, role role) []span {
	var spans []span
	switch {
	case role == secretValue && !strings.HasPrefix(text, "--"):
		return []span{{0, len(text)}}
	case role == login:
		spans = append(spans, loginPassword(text, span{0, len(text)}))
	}
	for start := 0; start < len(text); start++ {
		end := wordEnd(text, start)
		if end == start {
			continue
		}
		if s := secretAt(text, span{start, end}, role != prose && start == 0); s.start < s.end {
			spans = append(spans, s)
		}
		start = end
	}
	return spans
}

// secretAt returns the secret that a word is or introduces, or an empty span.
func secretAt(text string, at span, leadsArgument bool) span {
	word, rest := text[at.start:at.end], text[at.end:]
	switch {
	case secret.Token(word):
		return at
	case len(word) >= 10 && strings.HasPrefix(word, "eyJ") && strings.HasPrefix(rest, "."):
		// A JSON Web Token is words joined by dots.
		for at.end < len(text) && text[at.end] == '.' {
			at.end = wordEnd(text, at.end+1)
		}
		return at
	case word == "-----BEGIN" && strings.Contains(rest[:min(len(rest), 40)], "PRIVATE KEY"):
		return span{at.start, len(text)}
	case strings.HasPrefix(rest, "://"):
		return urlPassword(text, word, at.end+len("://"))
	case rest == "" || !strings.ContainsRune("=: \t\"'\\", rune(rest[0])):
		return span{}
	case isLoginFlag(word):
		return loginPassword(text, valueAt(text, skip(text, at.end, "= \t")))
	case strings.EqualFold(word, "bearer") && rest[0] == ' ':
		return valueAt(text, skip(text, at.end, " "))
	case secret.Parameter(word):
		return namedValue(text, at, leadsArgument)
	}
	return span{}
}

// namedValue finds the value in NAME=x, "name": "x", Header: x and --flag x.
func namedValue(text string, name span, leadsArgument bool) span {
	word := strings.ToLower(text[name.start:name.end])
	at := skip(text, name.end, "\\\"' \t")
	if at == len(text) {
		return span{}
	}
	separator := text[at]
	if separator != '=' && separator != ':' {
		at = skip(text, name.end, " \t")
		if word[0] != '-' || at == name.end || strings.HasPrefix(text[at:], "--") {
			return span{}
		}
		return valueAt(text, at)
	}
	start := at + 1
	if separator == ':' || at > name.end {
		start = skip(text, start, " \t")
	}
	value := valueAt(text, start)
	switch {
	case separator == ':' && start == name.end+1 && isPort(text[start:until(text, start, "/ \t\n")]):
		return span{}
	case leadsArgument:
		return span{start, len(text)}
	case value.start == start &&
		(strings.HasSuffix(word, "authorization") || separator == ':' && strings.HasSuffix(word, "cookie")):
		// These have spaces inside, and may have quotes.
		if name.start > 0 && (text[name.start-1] == '"' || text[name.start-1] == '\'') {
			return span{start, until(text, start, text[name.start-1:name.start])}
		}
		return span{start, until(text, start, "\r\n")}
	}
	return value
}

// valueAt returns the inside of the quotes at start, or else the shell word there.
func valueAt(text string, start int) span {
	stops := " \t\r\n&;\"'"
	if quote := skip(text, start, "\\"); quote < len(text) && (text[quote] == '"' || text[quote] == '\'') {
		if quote > start {
			return span{quote + 1, until(text, quote+1, text[quote:quote+1])}
		}
		start, stops = quote+1, text[quote:quote+1]
	}
	end := start
	for ; end < len(text) && strings.IndexByte(stops, text[end]) < 0; end++ {
		if text[end] == '\\' {
			end++
		}
	}
	return span{start, min(end, len(text))}
}

func loginPassword(text string, value span) span {
	user, password, found := strings.Cut(text[value.start:value.end], ":")
	// Two numbers are a user and a group.
	if !found || strings.HasPrefix(password, "//") || isPort(user) && isPort(password) {
		return span{}
	}
	return span{value.start + len(user) + 1, value.end}
}

func urlPassword(text, scheme string, start int) span {
	authority := text[start:until(text, start, "/?# \t\r\n\"")]
	user, port, hasColon := strings.Cut(authority, ":")
	at := strings.LastIndexByte(authority, '@')
	if at < 0 && hasColon && !isPort(port) && !strings.HasPrefix(user, "[") {
		// Not a port, so perhaps a password with a slash that nobody escaped.
		at = strings.IndexByte(text[start:until(text, start, " \t\r\n\"")], '@')
	}
	switch {
	case at < 0:
		return span{}
	case hasColon && len(user) < at:
		return span{start + len(user) + 1, start + at}
	case strings.HasPrefix(scheme, "http"):
		// A name with no password is how forges take a token.
		return span{start, start + at}
	}
	return span{}
}

func isPort(text string) bool {
	return text != "" && len(text) <= 5 && skip(text, 0, "0123456789") == len(text)
}

func skip(text string, at int, set string) int {
	for at < len(text) && strings.IndexByte(set, text[at]) >= 0 {
		at++
	}
	return at
}

func until(text string, at int, set string) int {
	if i := strings.IndexAny(text[at:], set); i >= 0 {
		return at + i
	}
	return len(text)
}

func wordEnd(text string, at int) int {
	for ; at < len(text); at++ {
		c := text[at]
		if letter := c | 0x20; (letter < 'a' || letter > 'z') && (c < '0' || c > '9') && c != '_' && c != '-' {
			break
		}
	}
	return at
}
