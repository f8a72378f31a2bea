package cleancopy

import (
	"strings"

	"github.com/cordon-sandbox/cordon/internal/base/secret"
)

func isNameRune(r rune) bool {
	return 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' || '0' <= r && r <= '9' || r == '_' || r == '-'
}

// lastName returns the name that text ends in, such as _authToken in "//host/:_authToken".
func lastName(text string) string {
	text = strings.TrimRightFunc(text, func(r rune) bool { return !isNameRune(r) })
	return text[len(strings.TrimRightFunc(text, isNameRune)):]
}

// assignsSecret finds a credential inside other text: "?token=x" in a URL,
// "password=x" in a script, "Authorization: x" in a header.
func assignsSecret(text string) bool {
	start := 0
	for i, r := range text {
		if r != '=' && r != ':' {
			continue
		}
		// Only a space tells "token: x" from the host in "token:8080".
		assigns := r == '=' || strings.HasPrefix(text[i:], ": ")
		name := lastName(text[start:i])
		if assigns && secret.Parameter(name) || strings.EqualFold(name, "authorization") {
			return true
		}
		start = i
	}
	return false
}

// suspicious judges comments and malformed files, which have no structure to go by.
func suspicious(text string) bool {
	return assignsSecret(text) || StripURLCredentials(text) != text ||
		strings.Contains(strings.ToLower(text), "_auth")
}

// cleanValue returns value without URL credentials, and whether the rest may stay.
func cleanValue(value string) (clean string, keep bool) {
	clean = StripURLCredentials(value)
	return clean, !assignsSecret(clean)
}
