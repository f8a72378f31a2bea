package display

import (
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"
)

var cleaned = map[string]string{
	`мои 資料 "a" \ é`: `мои 資料 "a" \ é`,
	"\x1b[2J":        `\x1b[2J`,
	"a\r\n\tb":       `a\r\n\tb`,
	"\u202etxt":      `\u202etxt`,
	"\u009b\u200b":   `\u009b\u200b`,
	"\xff\ufffd":     `\xff` + "\ufffd",
}

func TestClean(t *testing.T) {
	for text, want := range cleaned {
		if got := Clean(text); got != want {
			t.Errorf("%q: got %q, want %q", text, got, want)
		}
	}
}

func FuzzClean(f *testing.F) {
	for text := range cleaned {
		f.Add(text)
	}
	safe := func(text string) bool {
		return utf8.ValidString(text) && !strings.ContainsFunc(text, func(r rune) bool { return !unicode.IsPrint(r) })
	}
	f.Fuzz(func(t *testing.T, text string) {
		if got := Clean(text); !safe(got) || safe(text) && got != text || len(got) < len(text) {
			t.Errorf("%q became %q", text, got)
		}
	})
}
