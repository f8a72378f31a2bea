package netrules

import (
	"encoding/hex"
	"strings"
)

// A Reading is one way in which a server may understand a request. Servers
// differ, and the request goes on as it was written, so all of them are judged.
type Reading struct {
	Method, Path string
	Query        []Parameter
}

// A Parameter is one pair of a query.
type Parameter struct {
	Name, Value string
	Bare        bool // it had no "="
}

// ParseQuery keeps the malformed pairs that url.ParseQuery would drop unjudged.
func ParseQuery(query, separators string) []Parameter {
	var all []Parameter
	for pair := range strings.FieldsFuncSeq(query, func(r rune) bool { return strings.ContainsRune(separators, r) }) {
		name, value, found := strings.Cut(strings.ReplaceAll(pair, "+", " "), "=")
		all = append(all, Parameter{Unescape(name), Unescape(value), !found})
	}
	return all
}

// Unescape decodes each well-formed %XX and keeps the rest.
func Unescape(s string) string {
	out := make([]byte, 0, len(s))
	for i := 0; i < len(s); i++ {
		if s[i] == '%' && i+2 < len(s) {
			if decoded, err := hex.AppendDecode(out, []byte(s[i+1:i+3])); err == nil {
				out, i = decoded, i+2
				continue
			}
		}
		out = append(out, s[i])
	}
	return string(out)
}
