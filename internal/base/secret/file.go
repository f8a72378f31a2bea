package secret

import (
	"path/filepath"
	"slices"
	"strings"
)

// Evidence is how strongly something points to a credential.
type Evidence uint8

// The grades of evidence, weakest first.
const (
	None Evidence = iota
	// Unclear content could be a key, or only an id or a checksum.
	Unclear
	Clear
)

// FileName reports whether a file or folder of this name is where a tool would keep a login.
func FileName(name string) bool {
	parts := words(name)
	return slices.ContainsFunc(parts, func(word string) bool {
		// Key bindings are as often in a file named keys.
		return word != "key" && isSecretWord(word) || slices.Contains([]string{"tokens", "oauth", "cookies"}, word)
	}) || len(parts) > 0 && parts[len(parts)-1] == "key" || slices.Contains([]string{".p12", ".pfx"}, filepath.Ext(name))
}

// Content judges what a file holds. Plain settings are None.
func Content(text string) Evidence {
	if strings.Contains(text, "PRIVATE KEY-----") {
		return Clear
	}
	if strings.Contains(text, "\x00") {
		return Unclear
	}
	found := None
	for word := range strings.FieldsFuncSeq(text, func(r rune) bool {
		return !isLetter(r) && !isDigit(r) && r != '_' && r != '-'
	}) {
		if Token(word) {
			return Clear
		}
		if len(word) >= 20 && strings.ContainsFunc(word, isDigit) && strings.ContainsFunc(word, isLetter) {
			found = Unclear
		}
	}
	for line := range strings.Lines(text) {
		if setsCredential(line) {
			return Clear
		}
	}
	// One bare word is how many tools store a token.
	if bare := strings.TrimSpace(text); len(bare) >= Shortest && !strings.ContainsAny(bare, " \n=:{[") &&
		strings.ContainsFunc(bare, isLetter) {
		return Unclear
	}
	return found
}

// setsCredential reads a line of JSON, YAML, TOML, INI or shell.
func setsCredential(line string) bool {
	for rest := line; ; {
		at := strings.IndexAny(rest, "=:")
		if at < 0 {
			return false
		}
		before, after := rest[:at], rest[at+1:]
		if address, isURL := strings.CutPrefix(after, "//"); isURL {
			end := strings.IndexAny(address, "/@ \n\"")
			if end > 0 && address[end] == '@' && strings.Contains(address[:end], ":") {
				return true
			}
		} else if value := valueAt(after); !isSwitch(value) && !strings.ContainsAny(value[:1], "{[/~") {
			if _, name := cutLastName(before); Name(name) {
				return true
			}
		}
		rest = after
	}
}

func isDigit(r rune) bool { return '0' <= r && r <= '9' }
