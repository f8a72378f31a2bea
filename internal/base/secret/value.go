package secret

import (
	"slices"
	"strings"
)

var (
	// tokenPrefixes start the keys of well-known services.
	tokenPrefixes = []string{
		"ghp_", "gho_", "ghu_", "ghs_", "ghr_", "github_pat_", "glpat-", "sk-", "sk_live_", "sk_test_", "rk_live_",
		"xoxa-", "xoxb-", "xoxp-", "xoxr-", "xoxs-", "xapp-", "AKIA", "ASIA", "AIza", "GOCSPX-", "dop_v1_", "dckr_pat_",
		"AGE-SECRET-KEY-", "tskey-", "whsec_", "ya29.",
	}
	// weakPrefixes also start ordinary names, such as npm_config_registry.
	weakPrefixes = []string{"npm_", "hf_", "pypi-", "gsk_", "hvs."}
)

const shortestToken = 20

// Token reports whether word has the form of a well-known service's key.
func Token(word string) bool {
	if len(word) < shortestToken {
		return false
	}
	for _, prefix := range weakPrefixes {
		if rest, found := strings.CutPrefix(word, prefix); found {
			return len(rest) >= shortestToken && !strings.ContainsAny(rest[:shortestToken], "_-")
		}
	}
	isJWT := strings.HasPrefix(word, "eyJ") && strings.Count(word, ".") >= 2
	starts := func(prefix string) bool { return strings.HasPrefix(word, prefix) }
	return isJWT || slices.ContainsFunc(tokenPrefixes, starts)
}

// embedded reports whether a credential is part of value: of a connection string,
// a URL's query, a list of headers or flags, or JSON. The user and password of a
// URL do not count, since the URL is of use without them.
func embedded(value string) bool {
	if user, _, found := strings.Cut(value, "@tcp("); found && strings.Contains(user, ":") {
		return true // MySQL's user:password@tcp(host)/database
	}
	start := 0
	for i := range len(value) {
		if value[i] == '=' || value[i] == ':' {
			if assigns(value[start:i], value[i], value[i+1:]) {
				return true
			}
			start = i + 1
		}
	}
	return false
}

// assigns reports whether the name that ends before is given a credential by the text after the separator.
func assigns(before string, separator byte, after string) bool {
	lead, spelled := cutLastName(before)
	name, given := strings.ToLower(spelled), valueAt(after)
	switch {
	case strings.HasSuffix(name, "authorization"):
		return given != "" && (separator != ':' || !joinsPaths(lead, after))
	case separator == ':' && !strings.HasSuffix(before, `"`), isSwitch(given):
		return false
	case name == "pwd":
		return strings.HasSuffix(strings.TrimSpace(lead), ";")
	case strings.HasSuffix(lead, "?"), strings.HasSuffix(lead, "&"):
		return name == "key" || Parameter(name)
	}
	// A name that goes on, as --token-ttl does, is mostly about the credential. Then the value has to look the part.
	return Name(spelled) && Mentioned(strings.NewReplacer("-", "", "_", "").Replace(name)) &&
		(endsInSecretWord(spelled) || len(given) >= shortestToken)
}

func endsInSecretWord(name string) bool {
	parts := words(name)
	return len(parts) > 0 && isSecretWord(parts[len(parts)-1])
}

// joinsPaths reports whether a colon between these two is that of a list such as PATH.
func joinsPaths(before, after string) bool {
	field := before[strings.LastIndexAny(before, " ,;\"'\n")+1:]
	return strings.HasPrefix(after, "/") || strings.Contains(field, "/") && !strings.HasPrefix(after, " ")
}

// cutLastName splits off the name that text ends in, with or without quotes.
func cutLastName(text string) (lead, name string) {
	text = strings.TrimRight(text, `"'\ `)
	lead = strings.TrimRightFunc(text, func(r rune) bool { return isLetter(r) || r == '_' || r == '-' })
	return lead, text[len(lead):]
}

// valueAt returns enough of the value that starts text to tell a switch from a
// credential. It reads no more, so that the time stays linear.
func valueAt(text string) string {
	value := strings.TrimLeft(text[:min(len(text), 32)], `"'\ `)
	if end := strings.IndexAny(value, "\"'\\ ;&,}\r\n"); end >= 0 {
		return value[:end]
	}
	return value
}

// isSwitch reports whether a value sets an option or refers to something else.
// The password of Java's trust store is the same everywhere, and guards nothing.
func isSwitch(value string) bool {
	return len(value) < 3 || value[0] == '$' ||
		slices.Contains([]string{"yes", "off", "true", "false", "none", "null", "changeit"}, strings.ToLower(value))
}
