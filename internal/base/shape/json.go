package shape

import (
	"fmt"
	"strings"
)

// JSON checks text, which may have comments. name is what the error calls it.
func JSON(name, text string, maxValues int) error {
	depth, values := 0, 0
	for at := 0; at < len(text); at++ {
		switch text[at] {
		case '[', '{':
			depth++
			values++
		case ']', '}':
			depth = max(depth-1, 0)
		case ',':
			values++
		case '"':
			at = stringEnd(text, at)
		case '/':
			at = commentEnd(text, at)
		}
		if depth > MaxDepth {
			return exceeded(name, text[:at], levels())
		} else if values > maxValues {
			return exceeded(name, text[:at], fmt.Sprintf("%d values", maxValues))
		}
	}
	return nil
}

// stringEnd returns the place of the quote that closes the one at start.
func stringEnd(text string, start int) int {
	at := start + 1
	for ; at < len(text) && text[at] != '"'; at++ {
		if text[at] == '\\' {
			at++
		}
	}
	return at
}

// commentEnd returns the place of the last byte of the comment at start, if that is one.
func commentEnd(text string, start int) int {
	var closing string
	switch {
	case strings.HasPrefix(text[start:], "//"):
		closing = "\n"
	case strings.HasPrefix(text[start:], "/*"):
		closing = "*/"
	default:
		return start
	}
	_, after, _ := strings.Cut(text[start+2:], closing)
	return len(text) - len(after) - 1
}
