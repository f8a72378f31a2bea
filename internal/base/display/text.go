// Package display shows text that cannot be trusted to a person.
package display

import (
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Clean makes untrusted text safe to show: control characters, characters that
// reorder or hide text, and bytes that are not UTF-8 become visible escapes.
func Clean(text string) string {
	var shown strings.Builder
	for len(text) > 0 {
		r, size := utf8.DecodeRuneInString(text)
		if unicode.IsPrint(r) && (r != utf8.RuneError || size > 1) {
			shown.WriteString(text[:size])
		} else {
			quoted := strconv.QuoteToASCII(text[:size])
			shown.WriteString(quoted[1 : len(quoted)-1])
		}
		text = text[size:]
	}
	return shown.String()
}
