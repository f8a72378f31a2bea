package shellrules

import (
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// gap stands in a word's shown text for the result of an expansion.
const gap = "${_}"

// word is what can be told of an argument before the line runs.
type word struct {
	shown       string // without its quotes
	lead, trail string // how it surely starts and ends; all of it if it is known
	unknown     bool
	many        bool // may become any number of words
	operand     bool // cannot start with a dash
}

func literal(text string) word { return word{shown: text, lead: text, trail: text} }

func anything() word { return word{shown: gap, unknown: true, many: true} }

func (w word) is(text string) bool { return !w.unknown && w.shown == text }

func (w word) mayBe(text string) bool {
	if !w.unknown {
		return w.shown == text
	}
	if w.operand && strings.HasPrefix(text, "-") {
		return false
	}
	return strings.HasPrefix(text, w.lead) && strings.HasSuffix(text, w.trail)
}

// option tells whether w is an option, such as -C or cargo's +nightly.
func (w word) option() match {
	switch {
	case strings.HasPrefix(w.lead, "-"), strings.HasPrefix(w.lead, "+"):
		return loose
	case w.unknown && w.lead == "" && !w.operand:
		return maybe
	}
	return none
}

// program returns the last element of w as a path, or "" if that is not known.
func (w word) program() string {
	slash := strings.LastIndexByte(w.trail, '/')
	if w.many || w.unknown && slash < 0 {
		return ""
	}
	return w.trail[slash+1:]
}

// replacing returns w as it is once a program has put a name in place of mark.
func (w word) replacing(mark string) word {
	if mark == "" || !strings.Contains(w.shown, mark) {
		return w
	}
	w.unknown = true
	w.lead, _, _ = strings.Cut(w.lead, mark)
	if i := strings.LastIndex(w.trail, mark); i >= 0 {
		w.trail = w.trail[i+len(mark):]
	}
	return w
}

// joined is the script that eval makes of its arguments.
func joined(words []word) word {
	texts := make([]string, len(words))
	unknown := false
	for i, w := range words {
		texts[i], unknown = w.shown, unknown || w.unknown
	}
	return word{shown: strings.Join(texts, " "), unknown: unknown}
}

// wordBuilder reads a word from left to right.
type wordBuilder struct {
	text       []byte
	first, end int // the span of text that is not known; empty if all is
	many       bool
	splits     bool // an expansion may add words of any form
	bracket    int  // one past the first unquoted [
	brace      int  // one past the first unquoted {
	list       bool // a comma or two dots have followed that brace
}

// blur marks the text from start onwards as not known.
func (b *wordBuilder) blur(start int) {
	if b.end == 0 || start < b.first {
		b.first = start
	}
	b.end = len(b.text)
}

func (b *wordBuilder) add(text string) { b.text = append(b.text, text...) }

func (b *wordBuilder) expansion(splits bool) {
	b.add(gap)
	b.blur(len(b.text) - len(gap))
	b.splits = b.splits || splits
}

// bare reads unquoted text, where globs, braces and a tilde are special.
func (b *wordBuilder) bare(text string) {
	for i := 0; i < len(text); i++ {
		c, at := text[i], len(b.text)
		if c == '\\' && i+1 < len(text) {
			i++
			b.text = append(b.text, text[i])
			continue
		}
		b.text = append(b.text, c)
		pattern := -1
		switch {
		case c == '~' && (at == 0 || b.text[at-1] == '='):
			user, _, _ := strings.Cut(text[i+1:], "/")
			if !strings.ContainsAny(user, `\*?[{`) {
				b.add(user)
				i += len(user)
			}
			b.blur(at)
		case c == '*', c == '?':
			pattern = at
		case c == '[' && b.bracket == 0:
			b.bracket = at + 1
		case c == ']':
			pattern = b.bracket - 1
		case c == '{' && b.brace == 0:
			b.brace = at + 1
		case b.brace > 0 && (c == ',' || c == '.' && b.text[at-1] == '.'):
			b.list = true
		case c == '}' && b.list:
			pattern = b.brace - 1
		}
		if pattern >= 0 {
			b.blur(pattern)
			b.many = true
		}
	}
}

// inQuotes reads the inside of double quotes or of a here-document.
func (b *wordBuilder) inQuotes(parts []syntax.WordPart, escapable string) {
	for _, part := range parts {
		switch p := part.(type) {
		case *syntax.Lit:
			b.add(unescape(p.Value, escapable))
		case *syntax.ParamExp:
			// "$@" and "${a[@]}" split in spite of the quotes, nested ones too.
			b.expansion(p.Param == nil || p.Param.Value == "@" || p.Index != nil || p.Excl ||
				p.Exp != nil && mentionsParameter(p.Exp.Word))
		default:
			b.expansion(false)
		}
	}
}

func mentionsParameter(w *syntax.Word) bool {
	return w != nil && len(w.Parts) > 0 && w.Lit() == ""
}

func (b *wordBuilder) word() word {
	w := literal(string(b.text))
	if b.end > 0 {
		w.lead, w.trail, w.unknown, w.many = w.shown[:b.first], w.shown[b.end:], true, b.many
	}
	return w
}

// fields returns the arguments that w stands for: at least one.
func fields(w *syntax.Word) []word {
	var b wordBuilder
	for _, part := range w.Parts {
		switch p := part.(type) {
		case *syntax.Lit:
			b.bare(p.Value)
		case *syntax.SglQuoted:
			if p.Dollar {
				b.add(decodeANSI(p.Value))
			} else {
				b.add(p.Value)
			}
		case *syntax.DblQuoted:
			b.inQuotes(p.Parts, "$`\\\"")
		case *syntax.ProcSubst:
			b.add("/dev/fd/")
			b.expansion(false)
		case *syntax.ArithmExp:
			b.expansion(false)
		default:
			b.expansion(true)
		}
	}
	first := b.word()
	if !b.splits {
		return []word{first}
	}
	first.trail = ""
	if first.lead == "" {
		first.many = true
		return []word{first}
	}
	return []word{first, anything()}
}
