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
	if len(parts) > 1 && parts[0] == "pw" {
		parts = parts[1:] // Playwright's prefix
	}
	return slices.ContainsFunc(parts, isSecretWord) || isSecretWith(parts, value) || isAlwaysSecret(name, value) ||
		Token(value) || strings.Contains(value, "PRIVATE KEY-----")
}

// isAlwaysSecret is the plain rule that people rely on. No lookalike or letter case makes an exception to it.
func isAlwaysSecret(name, value string) bool {
	name = strings.ToLower(strings.ToUpper(name))
	for word := range strings.FieldsFuncSeq(name, func(r rune) bool { return !isLetter(r) }) {
		switch word {
		case "key", "pass", "pwd", "pat", "auth", "jwt", "dsn", "cookie", "webhook", "creds", "bearer":
			return true
		}
		if endsInAny(word, []string{
			"token", "secret", "secrets", "password", "passwd", "passphrase", "apikey", "credential", "credentials",
		}) {
			return true
		}
	}
	return strings.HasPrefix(name, "bw") && strings.HasSuffix(name, "_session") ||
		strings.HasPrefix(name, "git_config_value_") && strings.Contains(strings.ToLower(value), "authorization:") ||
		strings.HasPrefix(value, "npm_") && len(value) >= shortestToken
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
