package cleancopy

import (
	"strings"

	"github.com/cordon-sandbox/cordon/internal/base/secret"
)

// cleanMaven drops the elements of settings.xml that have a secret name. It
// scans tags itself, as it must keep every other byte whatever the encoding.
func cleanMaven(text string) (string, bool) {
	var out strings.Builder
	found := false
	secretDepth := 0
	for rest := text; rest != ""; {
		token, ok := nextXMLToken(rest)
		if !ok {
			return "<settings/>\n", found || secret.Mentioned(rest) || suspicious(rest)
		}
		rest = rest[len(token):]
		isTag := token[0] == '<' && !strings.ContainsAny(token[1:2], "!?")
		switch {
		case strings.HasPrefix(token, "<!--"):
			found = found || suspicious(token) || strings.Contains(token, "</") && secret.Mentioned(token)
		case isTag && token[1] == '/' && secretDepth > 0:
			secretDepth--
		case isTag && (secretDepth > 0 || secret.Name(tagName(token))):
			found = true
			if !strings.HasSuffix(token, "/>") {
				secretDepth++
			}
		case secretDepth == 0:
			clean, keep := cleanValue(token)
			found = found || !keep || clean != token
			if keep {
				out.WriteString(clean)
			}
		}
	}
	return out.String(), found
}

// nextXMLToken returns the comment, CDATA section, tag or text that starts text.
func nextXMLToken(text string) (string, bool) {
	for _, marks := range [][2]string{{"<!--", "-->"}, {"<![CDATA[", "]]>"}, {"<", ">"}} {
		if body, ok := strings.CutPrefix(text, marks[0]); ok {
			_, rest, closed := strings.Cut(body, marks[1])
			return text[:len(text)-len(rest)], closed
		}
	}
	token, _, _ := strings.Cut(text, "<")
	return token, true
}

func tagName(tag string) string {
	return tag[1:strings.IndexAny(tag, " \t\r\n>")]
}
