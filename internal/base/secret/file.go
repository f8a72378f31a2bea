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
	return slices.ContainsFunc(parts, isLoginWord) || len(parts) > 0 && parts[len(parts)-1] == "key" ||
		slices.Contains([]string{".p12", ".pfx"}, filepath.Ext(name))
}

// FileStem is FileName where the telling word has to come last, or last before a dot.
// That is so in access_token.json, but not in special_tokens_map.json.
func FileStem(name string) bool {
	for part := range strings.SplitSeq(name, ".") {
		if all := words(part); len(all) > 0 && isLoginWord(all[len(all)-1]) {
			return true
		}
	}
	parts := words(name)
	return len(parts) > 0 && parts[len(parts)-1] == "key" || FileName(filepath.Ext(name))
}

func isLoginWord(word string) bool {
	// Key bindings are as often in a file named keys.
	return word != "key" && isSecretWord(word) || slices.Contains([]string{"tokens", "oauth", "cookies"}, word)
}

// withoutPublicBlocks returns text less its certificates and public keys in PEM form.
func withoutPublicBlocks(text string) string {
	var kept strings.Builder
	for {
		before, block, found := strings.Cut(text, "-----BEGIN ")
		kept.WriteString(before)
		if !found {
			return kept.String()
		}
		label, _, _ := strings.Cut(block, "-----")
		body, after, closed := strings.Cut(block, "-----END "+label+"-----")
		isPublic := endsInAny(label, []string{"CERTIFICATE", "CERTIFICATE REQUEST", "PUBLIC KEY", "X509 CRL"})
		if !closed || !isPublic || strings.Contains(body, "-----BEGIN ") {
			return kept.String() + "-----BEGIN " + block
		}
		text = after
	}
}

// Content judges what a file holds. Plain settings are None.
func Content(text string) Evidence {
	if strings.Contains(text, "PRIVATE KEY-----") {
		return Clear
	}
	if strings.Contains(text, "\x00") {
		return Unclear
	}
	text = withoutPublicBlocks(text)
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
	// One bare word is how many tools store a token, unless it is a flag.
	if bare := strings.TrimSpace(text); len(bare) >= Shortest && !strings.ContainsAny(bare, " \n=:{[") &&
		strings.ContainsFunc(bare, isLetter) && !strings.HasPrefix(bare, "--") {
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
