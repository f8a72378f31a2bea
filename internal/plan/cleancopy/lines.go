package cleancopy

import (
	"strings"
	"unicode"

	"github.com/cordon-sandbox/cordon/internal/base/secret"
)

// splitLines also ends a line at a lone carriage return, as npm and YAML do.
func splitLines(text string) []string {
	return strings.FieldsFunc(text, func(r rune) bool { return r == '\n' || r == '\r' })
}

// cutComment splits line at a "#" or ";" that starts it or follows a space.
func cutComment(line string) (code, comment string) {
	var quote rune
	previous := ' '
	for i, r := range line {
		switch {
		case r == quote:
			quote = 0
		case quote != 0:
		case r == '"' || r == '\'':
			quote = r
		case (r == '#' || r == ';') && unicode.IsSpace(previous):
			return strings.TrimRightFunc(line[:i], unicode.IsSpace), line[i:]
		}
		previous = r
	}
	return strings.TrimRightFunc(line, unicode.IsSpace), ""
}

func cleanNpmrc(text string) (string, bool) {
	var out strings.Builder
	found := false
	for _, line := range splitLines(text) {
		code, comment := cutComment(line)
		found = found || suspicious(comment)
		key, value, assigns := strings.Cut(code, "=")
		name := strings.ToLower(lastName(key))
		clean, keep := cleanValue(value)
		switch {
		case !keep, secret.Name(name), name == "key", name == "otp":
			found = true
		case !assigns, name == "username", name == "always-auth", name == "keyfile", name == "certfile":
			// Half a login makes npm and yarn fail.
		default:
			found = found || clean != value
			out.WriteString(StripURLCredentials(key) + "=" + clean + "\n")
		}
	}
	return out.String(), found
}

// cleanIndented cleans files where a line starts with its key, and a value may go
// on in lines that are indented further: pip's, yarn's two, and go's.
func cleanIndented(text string) (string, bool) {
	var out strings.Builder
	found := false
	const never = maxFileSize
	dropBeyond := never
	for _, line := range splitLines(text) {
		code, comment := cutComment(line)
		found = found || suspicious(comment)
		indent := len(code) - len(strings.TrimLeftFunc(code, unicode.IsSpace))
		if code == "" || indent > dropBeyond {
			continue
		}
		dropBeyond = never
		name := leadingName(code[indent:])
		clean, keep := cleanValue(dropFlowSecrets(code))
		switch {
		case !keep, secret.Name(name):
			found, dropBeyond = true, indent
		case name == "npmAlwaysAuth", name == "always-auth":
		default:
			clean = cleanBareProxy(clean)
			found = found || clean != code
			out.WriteString(clean + "\n")
		}
	}
	return out.String(), found
}

// leadingName returns the last name in the key that line starts with, or "" if
// it starts with a URL.
func leadingName(line string) string {
	if end := strings.IndexAny(line, " \t="); end >= 0 {
		line = line[:end]
	}
	if strings.Contains(line, "://") {
		return ""
	}
	if name, _, ok := strings.Cut(line, ":"); ok && !strings.ContainsAny(name, "/@") {
		return lastName(name)
	}
	if strings.HasSuffix(line, ":") && strings.ContainsAny(line, "/.") {
		return "" // a registry's address as a YAML key
	}
	return lastName(line)
}

// cleanBareProxy cleans a value such as pip's "proxy = user:password@host:port".
func cleanBareProxy(line string) string {
	start := strings.LastIndexAny(line, " \t=") + 1
	return line[:start] + StripURLCredentials(line[start:])
}

// dropFlowSecrets removes secret pairs from YAML's {key: value, key: value}.
func dropFlowSecrets(line string) string {
	if !strings.Contains(line, "{") {
		return line
	}
	var out strings.Builder
	var quote byte
	start, variables := 0, 0
	for i := 0; i < len(line); i++ {
		switch c := line[i]; {
		case c == '\\' && quote == '"':
			i++
		case c == quote:
			quote = 0
		case quote != 0:
		case c == '"' || c == '\'':
			quote = c
		case c == '{' && i > 0 && line[i-1] == '$':
			variables++
		case c == '}' && variables > 0:
			variables--
		case c == '{' || c == ',' || c == '}':
			name := leadingName(strings.TrimSpace(line[start:i]))
			if start == 0 || c == '{' || !secret.Name(name) && name != "npmAlwaysAuth" {
				out.WriteString(line[start : i+1])
			} else if c == '}' {
				out.WriteByte(c)
			}
			start = i + 1
		}
	}
	return out.String() + line[start:]
}
