package shellrules

import (
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

func (s *scanner) redirect(r *syntax.Redirect, source string) {
	s.complicate("something is redirected")
	if r.N != nil && strings.HasPrefix(r.N.Value, "{") {
		s.assign(strings.Trim(r.N.Value, "{}"))
	}
	target := fields(r.Word)[0]
	switch r.Op {
	case syntax.Hdoc, syntax.DashHdoc:
		// Bash ends the body at a delimiter made of continued lines, and runs the rest.
		if slices.Contains(strings.Split(hereDocument(r).shown, "\n"), target.shown) && target.shown != "" {
			s.opaque()
		}
		return
	case syntax.WordHdoc:
		return
	case syntax.DplIn, syntax.DplOut:
		if strings.Trim(target.shown, "0123456789-") == "" {
			return
		}
	}
	if target.is("/dev/null") {
		return
	}
	end := min(int(r.Word.End().Offset()), len(source))
	text := source[min(int(r.Pos().Offset()), end):end]
	if s.spend(len(text)) && !slices.Contains(s.redirections, text) {
		s.redirections = append(s.redirections, text)
	}
}

// standardInput returns the text that a statement's redirections feed it.
func standardInput(redirects []*syntax.Redirect) word {
	input := anything()
	for _, r := range redirects {
		if r.N != nil && r.N.Value != "0" {
			continue
		}
		switch r.Op {
		case syntax.WordHdoc:
			input = fields(r.Word)[0]
		case syntax.Hdoc, syntax.DashHdoc:
			input = hereDocument(r)
		case syntax.RdrIn, syntax.RdrInOut, syntax.DplIn:
			input = anything()
		default:
			if r.N != nil {
				input = anything()
			}
		}
	}
	return input
}

func hereDocument(r *syntax.Redirect) word {
	if r.Hdoc == nil {
		return literal("")
	}
	escapable := "$`\\"
	if end := r.Word.Lit(); end == "" || strings.Contains(end, `\`) {
		escapable = "" // a quoted delimiter keeps the body as it is
	}
	var b wordBuilder
	b.inQuotes(r.Hdoc.Parts, escapable)
	body := b.word()
	if r.Op == syntax.DashHdoc {
		lines := strings.Split(body.shown, "\n")
		for i, line := range lines {
			lines[i] = strings.TrimLeft(line, "\t")
		}
		body.shown = strings.Join(lines, "\n")
	}
	return body
}
