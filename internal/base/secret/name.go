// Package secret is the one place that says which names and values are
// credentials. The environment's filter, the cleaned copies of config files,
// agents' settings and the audit log all ask it.
package secret

import (
	"slices"
	"strings"
	"unicode"
)

var (
	// stems mark a credential wherever they stand in a word.
	stems = []string{
		"token", "secret", "password", "passwd", "passphrase", "authorization", "authident", "extraheader",
		"httpheaders", "apikey", "accesskey", "privatekey", "privkey", "authkey", "masterkey", "accountkey", "appkey",
		"licensekey", "encryptionkey", "sessionkey", "subscriptionkey",
	}
	// endings mark one at the end of a word, as in SSHPASS.
	endings = []string{"pass", "pwd", "credential", "credentials"}
	// wholeWords are parts of too many other words: AUTHOR, PATH, KEYTIMEOUT.
	wholeWords = []string{"key", "auth", "pat", "pw", "jwt", "dsn", "cookie", "webhook", "creds", "bearer", "mnemonic"}
	// falseStems hold a stem by chance. Each is given with the part of it that may start a true one.
	falseStems = [][2]string{{"tiktoken", ""}, {"tokens", "s"}, {"tokeniz", ""}, {"tokenis", "s"}, {"secretar", ""}}
	// falseEndings have an ending by chance.
	falseEndings = []string{"askpass", "bypass", "compass", "multipass", "overpass", "renderpass", "oldpwd"}
	// places, after a credential's word, say where or what kind it is.
	places = []string{"file", "path", "dir", "stdin", "sock", "name", "type", "helper", "provider", "providers"}
)

// Name reports whether a setting, flag or header of this name holds a credential
// itself. One that only says where to find it, such as --token-file, does not.
func Name(name string) bool {
	parts := words(name)
	if len(parts) == 0 || parts[0] == "no" || len(parts) == 1 && (parts[0] == "key" || parts[0] == "pwd") {
		return false
	}
	holds := false
	for i, word := range parts {
		switch {
		case slices.Contains(places, word):
			holds = false
		case word == "auth" && i > 0 && parts[i-1] == "always": // a switch of npm's and yarn's
		case isSecretWord(word):
			holds = true
		}
	}
	return holds
}

// Parameter is Name for the inside of a URL or a command, where a signature grants access too.
func Parameter(name string) bool {
	parts := words(name)
	return Name(name) || len(parts) > 0 && slices.Contains([]string{"sig", "signature"}, parts[len(parts)-1])
}

// Mentioned reports whether text of any form has a credential's name in it.
func Mentioned(text string) bool { return slices.ContainsFunc(words(text), hasStem) }

func isSecretWord(word string) bool {
	return slices.Contains(wholeWords, word) || hasStem(word) ||
		endsInAny(word, endings) && !endsInAny(word, falseEndings)
}

func hasStem(word string) bool {
	for _, lookalike := range falseStems {
		word = strings.ReplaceAll(word, lookalike[0], " "+lookalike[1])
	}
	return containsAny(word, stems)
}

func endsInAny(text string, ends []string) bool {
	return slices.ContainsFunc(ends, func(end string) bool { return strings.HasSuffix(text, end) })
}

func containsAny(text string, parts []string) bool {
	return slices.ContainsFunc(parts, func(part string) bool { return strings.Contains(text, part) })
}

// words splits SNAKE_CASE, kebab-case and camelCase into words in lower case.
func words(name string) []string {
	var all []string
	for run := range strings.FieldsFuncSeq(name, func(r rune) bool { return !isLetter(r) }) {
		first, start := len(all), 0
		for i := 1; i < len(run); i++ {
			if unicode.IsLower(rune(run[i-1])) && unicode.IsUpper(rune(run[i])) {
				all, start = append(all, strings.ToLower(run[start:i])), i
			}
		}
		all = append(all, strings.ToLower(run[start:]))
		// The split may have cut a stem in two, as in extraHeader.
		whole := strings.ToLower(run)
		if start > 0 && hasStem(whole) && !slices.ContainsFunc(all[first:], isSecretWord) {
			all = append(all[:first], whole)
		}
	}
	return all
}

func isLetter(r rune) bool { return 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' }
