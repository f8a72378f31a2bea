// Package sbpl reads and evaluates Seatbelt profiles, so that tests can check
// them where there is no macOS. It knows the part of the language that Cordon
// and Gemini CLI use, and anything else is an error.
package sbpl

import (
	"errors"
	"fmt"
	"strings"
)

// node is a list, a string or a symbol.
type node struct {
	kind  kind
	text  string
	items []node
}

type kind uint8

const (
	symbol kind = iota
	quoted
	list
)

const (
	// maxString is about where sandbox-exec stops reading one.
	maxString = 1024
	maxDepth  = 200
)

// head is the symbol that a list starts with, or "".
func (n node) head() string {
	if len(n.items) == 0 || n.items[0].kind != symbol {
		return ""
	}
	return n.items[0].text
}

func parse(text string) ([]node, error) {
	open := [][]node{nil}
	for text != "" {
		var next node
		switch first := text[0]; {
		case strings.IndexByte(" \t\n", first) >= 0:
			text = text[1:]
			continue
		case first == ';':
			_, text, _ = strings.Cut(text, "\n")
			continue
		case first == '(':
			if open, text = append(open, nil), text[1:]; len(open) > maxDepth {
				return nil, errors.New("lists nest too deeply")
			}
			continue
		case first == ')':
			if len(open) == 1 {
				return nil, errors.New("a ) closes nothing")
			}
			next, open, text = node{kind: list, items: open[len(open)-1]}, open[:len(open)-1], text[1:]
		case first == '"' || strings.HasPrefix(text, `#"`):
			value, rest, err := cutString(text)
			if err != nil {
				return nil, err
			}
			next, text = node{kind: quoted, text: value}, rest
		default:
			end := strings.IndexAny(text+" ", " \t\n();\"")
			next, text = node{text: text[:end]}, text[end:]
		}
		open[len(open)-1] = append(open[len(open)-1], next)
	}
	if len(open) > 1 {
		return nil, errors.New("a ( is never closed")
	}
	return open[0], nil
}

// cutString reads "text", or #"text" in which a backslash is itself.
func cutString(text string) (value, rest string, err error) {
	text, raw := strings.CutPrefix(text, "#")
	var read []byte
	for i := 1; i < len(text) && i <= maxString; i++ {
		if text[i] == '"' {
			return string(read), text[i+1:], nil
		}
		if text[i] == '\\' && !raw {
			if i++; i == len(text) || text[i] != '\\' && text[i] != '"' {
				return "", "", errors.New("a string has an unknown escape")
			}
		}
		read = append(read, text[i])
	}
	return "", "", fmt.Errorf("a string does not end within %d bytes", maxString)
}
