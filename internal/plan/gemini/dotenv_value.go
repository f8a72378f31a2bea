package gemini

import (
	"strings"

	"github.com/cordon-sandbox/cordon/internal/base/textfile"
)

// DotenvValue returns what the text of a .env file last gives name, on one line.
func DotenvValue(text, name string) (value string, found bool) {
	text = strings.TrimPrefix(text, textfile.ByteOrderMark)
	for line := range strings.FieldsFuncSeq(text, func(r rune) bool { return r == '\n' || r == '\r' }) {
		variable, given, assigns := cutAssignment(line)
		if variable != name || !assigns {
			continue
		}
		if value, found = withoutComment(given), true; strings.IndexAny(given, "\"'`") == 0 {
			if inside, _, closed := cutQuoted(given); closed {
				value = inside
			}
		}
	}
	return value, found
}
