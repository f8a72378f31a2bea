package secret

import (
	"slices"
	"strings"
)

// Shortest is the length below which a value is not searched for: "1" is everywhere.
const Shortest = 6

// Variable reports whether an environment variable holds a credential, or leads
// to one as SSH_AUTH_SOCK does.
func Variable(name, value string) bool {
	// Tables of colours and exported shell functions are full of NAME=VALUE.
	isCode := strings.HasSuffix(name, "_COLORS") || strings.HasPrefix(name, "BASH_FUNC_")
	return Whole(name, value) || !isCode && embedded(value)
}

// Whole is Variable for callers that take a credential out of a longer value
// themselves: it reports whether the name or the form condemns all of value.
func Whole(name, value string) bool {
	if name == "PWD" || strings.HasPrefix(name, "GIT_CONFIG_KEY_") {
		return false
	}
	parts := words(name)
	return slices.ContainsFunc(parts, isSecretWord) || isSecretWith(parts, value) ||
		Token(value) || strings.Contains(value, "PRIVATE KEY-----")
}

// isSecretWith judges the names that are as often harmless, by their value.
func isSecretWith(parts []string, value string) bool {
	if len(parts) == 0 {
		return false
	}
	isUUID := len(value) == 36 && strings.Count(value, "-") == 4
	isOpaque := len(value) >= 20 && value[0] != '/' && !isUUID
	// 1Password's session has the account at the end.
	joined := strings.Join(parts, "")
	if strings.HasPrefix(joined, "opsession") || containsAny(joined, []string{"connectionstring", "connstr"}) {
		return true
	}
	switch parts[len(parts)-1] {
	case "header", "headers":
		return strings.ContainsAny(value, ":=") && value[0] != '/'
	case "tokens", "keys", "oauth":
		return isOpaque
	case "session":
		return isOpaque || parts[0] == "bw"
	}
	return false
}

// Values returns the values in env that look secret and are long enough to be searched for.
func Values(env []string) []string {
	var values []string
	for _, variable := range env {
		if name, value, _ := strings.Cut(variable, "="); len(value) >= Shortest && Variable(name, value) {
			values = append(values, value)
		}
	}
	return values
}
