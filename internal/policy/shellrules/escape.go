package shellrules

import (
	"strconv"
	"strings"
	"unicode/utf8"
)

// unescape drops each backslash that stands before one of escapable.
func unescape(text, escapable string) string {
	var out strings.Builder
	for i := 0; i < len(text); i++ {
		if text[i] == '\\' && i+1 < len(text) && strings.IndexByte(escapable, text[i+1]) >= 0 {
			i++
		}
		out.WriteByte(text[i])
	}
	return out.String()
}

// decodeANSI reads the inside of a dollar-quoted string as bash does.
func decodeANSI(text string) string {
	const names, values = `abeEfnrtv\'"?`, "\a\b\x1b\x1b\f\n\r\t\v\\'\"?"
	var out []byte
	for text != "" {
		if text[0] != '\\' || len(text) == 1 {
			out, text = append(out, text[0]), text[1:]
			continue
		}
		c, rest := text[1], text[2:]
		var n uint64
		switch named := strings.IndexByte(names, c); {
		case named >= 0:
			out, text = append(out, values[named]), rest
		case c >= '0' && c <= '7':
			n, text = number(text[1:], 8, 3)
			out = append(out, byte(n))
		case c == 'c' && rest != "":
			out, text = append(out, rest[0]&0x1f), rest[1:]
		case c == 'x' && strings.HasPrefix(rest, "{"):
			digits := rest[1 : len(rest)-len(strings.TrimLeft(rest[1:], hexDigits))]
			n, _ = number(digits[max(0, len(digits)-2):], 16, 2)
			out, text = append(out, byte(n)), strings.TrimPrefix(rest[1+len(digits):], "}")
		case rest == "" || strings.IndexByte(hexDigits, rest[0]) < 0 || c != 'x' && c != 'u' && c != 'U':
			out, text = append(out, '\\', c), rest
		case c == 'x':
			n, text = number(rest, 16, 2)
			out = append(out, byte(n))
		case c == 'u':
			n, text = number(rest, 16, 4)
			out = utf8.AppendRune(out, rune(n))
		default:
			n, text = number(rest, 16, 8)
			out = utf8.AppendRune(out, rune(n))
		}
	}
	// Bash keeps the value as a C string.
	value, _, _ := strings.Cut(string(out), "\x00")
	return value
}

const hexDigits = "0123456789abcdefABCDEF"

// number reads at most width digits from the start of text.
func number(text string, base, width int) (n uint64, rest string) {
	for width = min(width, len(text)); width > 0; width-- {
		if n, err := strconv.ParseUint(text[:width], base, 32); err == nil {
			return n, text[width:]
		}
	}
	return 0, text
}
