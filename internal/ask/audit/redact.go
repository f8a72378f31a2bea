package audit

import (
	"net/url"
	"slices"
	"strings"
	"unicode/utf8"
)

const redacted = "[redacted]"

// redactor takes secrets out of text.
type redactor struct {
	secrets []string
	longest int
}

func newRedactor(secrets []string) redactor {
	var r redactor
	for _, secret := range secrets {
		// A value read from a file often has a newline that its uses lack.
		if trimmed := strings.TrimSpace(secret); trimmed != "" {
			secret = trimmed
		}
		for _, form := range slices.Compact([]string{secret, url.PathEscape(secret), url.QueryEscape(secret)}) {
			if form != "" {
				r.secrets = append(r.secrets, form)
				r.longest = max(r.longest, len(form))
			}
		}
	}
	return r
}

// span is the bytes of a text from start up to end.
type span struct{ start, end int }

// redact returns the first limit bytes of text without secrets, and how many it dropped.
func (r redactor) redact(text string, role role, limit int) (shown string, dropped int) {
	// Look past the limit, so that a secret that lies across it is still known.
	window := text[:min(len(text), 2*limit+r.longest)]
	// All are found before any is replaced: one may overlap another.
	spans := findShapes(window, role)
	for _, secret := range r.secrets {
		for at := 0; ; at++ {
			i := strings.Index(window[at:], secret)
			if i < 0 {
				break
			}
			at += i
			spans = append(spans, span{at, at + len(secret)})
		}
	}
	kept := min(len(text), limit)
	for kept < len(text) && kept > limit-utf8.UTFMax && !utf8.RuneStart(text[kept]) {
		kept--
	}
	return blank(text[:kept], spans), len(text) - kept
}

func blank(text string, spans []span) string {
	if len(spans) == 0 {
		return text
	}
	slices.SortFunc(spans, func(a, b span) int { return a.start - b.start })
	var out strings.Builder
	done := 0
	for _, s := range spans {
		if s.start >= min(s.end, len(text)) {
			continue
		}
		if s.start > done || out.Len() == 0 {
			out.WriteString(text[done:s.start])
			out.WriteString(redacted)
		}
		done = max(done, min(s.end, len(text)))
	}
	return out.String() + text[done:]
}
