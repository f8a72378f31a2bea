// Package gitconfig reads git's configuration files without running git, and
// decides whether a change to one is harmless.
//
// The host's git later obeys the files that this package approves, so the
// parser must agree with git's own on every input that it accepts.
package gitconfig

import (
	"bytes"
	"errors"
	"fmt"
	"strings"
)

// Entry is one setting. Section and Key are lower-cased.
//
// A key without "=" has the Value "true", which is how git reads it. Git tells
// an empty subsection, [a ""], from none, so that one has the Section "a.".
type Entry struct{ Section, Subsection, Key, Value string }

// Name returns the name that "git config --list" prints for the entry.
func (e Entry) Name() string {
	switch {
	case e.Subsection != "":
		return e.Section + "." + e.Subsection + "." + e.Key
	case e.Section != "":
		return e.Section + "." + e.Key
	}
	return e.Key
}

// Parse returns the entries of one file in order, and follows no includes. It
// refuses what git refuses, and also NUL bytes, at which git cuts names short.
func Parse(data []byte) ([]Entry, error) {
	settings, err := parse(data)
	if err != nil {
		return nil, err
	}
	var entries []Entry
	for _, s := range settings {
		entries = append(entries, s.Entry)
	}
	return entries, nil
}

// setting is an Entry with the details that tell whether two mean the same.
type setting struct {
	Entry
	valueless bool
	// oldValue is the value as git before 2.45 reads it, which turns each
	// unquoted tab or carriage return into a space.
	oldValue string
}

// parse returns the settings that precede the first error, and that error.
func parse(data []byte) ([]setting, error) {
	p := parser{rest: bytes.TrimPrefix(data, []byte("\xef\xbb\xbf"))}
	err := p.file()
	if p.sawNUL {
		err = errors.New("NUL byte")
	}
	if err != nil {
		read := bytes.TrimSuffix(data[:len(data)-len(p.rest)], []byte("\n"))
		return p.settings, fmt.Errorf("line %d: %w", 1+bytes.Count(read, []byte("\n")), err)
	}
	return p.settings, nil
}

type parser struct {
	rest                []byte
	ended, sawNUL       bool
	section, subsection string
	settings            []setting
}

// next returns one byte. CRLF and the end of the input both read as a newline.
func (p *parser) next() byte {
	if len(p.rest) == 0 || p.rest[0] == 0 {
		p.ended, p.sawNUL = true, len(p.rest) > 0
		return '\n'
	}
	if len(p.rest) > 1 && p.rest[0] == '\r' && p.rest[1] == '\n' {
		p.rest = p.rest[1:]
	}
	c := p.rest[0]
	p.rest = p.rest[1:]
	return c
}

func (p *parser) file() error {
	for !p.ended {
		var err error
		switch c := p.next(); {
		case isSpace(c):
		case c == '#' || c == ';':
			p.skipLine()
		case c == '[':
			err = p.header()
		case isLetter(c):
			err = p.assignment(c)
		default:
			err = errors.New("expected a section or a key")
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (p *parser) skipLine() {
	for c := p.next(); c != '\n'; {
		c = p.next()
	}
}

// header reads what follows "[".
func (p *parser) header() error {
	var word []byte
	c := p.next()
	for ; isKeyByte(c) || c == '.'; c = p.next() {
		word = append(word, c)
	}
	name := strings.ToLower(string(word))
	if isSpace(c) {
		for isSpace(c) && c != '\n' {
			c = p.next()
		}
		if c != '"' {
			return errors.New("expected a quoted subsection")
		}
		quoted, err := p.quotedSubsection()
		if err != nil {
			return err
		}
		name += "." + quoted
		c = p.next()
	}
	if c != ']' || name == "" {
		return errors.New("bad section header")
	}
	// Git keeps only the joined name, so [a.b "c"] is the same as [a "b.c"].
	p.section, p.subsection, _ = strings.Cut(name, ".")
	if p.subsection == "" {
		p.section = name
	}
	return nil
}

func (p *parser) quotedSubsection() (string, error) {
	var name []byte
	for c := p.next(); c != '"'; c = p.next() {
		if c == '\\' {
			c = p.next()
		}
		if c == '\n' {
			return "", errors.New("unfinished subsection")
		}
		name = append(name, c)
	}
	return string(name), nil
}

// assignment reads a key that starts with c, and its value.
func (p *parser) assignment(c byte) error {
	var key []byte
	for ; isKeyByte(c); c = p.next() {
		key = append(key, c)
	}
	for c == ' ' || c == '\t' {
		c = p.next()
	}
	s := setting{Entry: Entry{Section: p.section, Subsection: p.subsection, Key: strings.ToLower(string(key))}}
	switch c {
	case '\n':
		s.Value, s.valueless = "true", true
	case '=':
		var err error
		if s.Value, s.oldValue, err = p.value(); err != nil {
			return err
		}
	default:
		return errors.New(`expected "=" after the key`)
	}
	p.settings = append(p.settings, s)
	return nil
}

// value reads what follows "=", as both new and old versions of git do.
func (p *parser) value() (value, oldValue string, err error) {
	var text, oldText []byte
	quoted := false
	end := 0 // of the text without its trailing unquoted space
	for c := p.next(); c != '\n'; c = p.next() {
		if !quoted && (c == '#' || c == ';') {
			p.skipLine()
			break
		}
		switch {
		case !quoted && isSpace(c):
			if len(text) > 0 {
				text, oldText = append(text, c), append(oldText, ' ')
			}
			continue
		case c == '"':
			quoted = !quoted
		case c == '\\':
			if c = p.next(); c == '\n' {
				break
			}
			i := strings.IndexByte(`tbn\"`, c)
			if i < 0 {
				return "", "", errors.New("unknown escape")
			}
			c = "\t\b\n\\\""[i]
			fallthrough
		default:
			text, oldText = append(text, c), append(oldText, c)
		}
		end = len(text)
	}
	if quoted {
		return "", "", errors.New("unfinished quote")
	}
	return string(text[:end]), string(oldText[:end]), nil
}

// isSpace leaves out form feed and vertical tab, as git does.
func isSpace(c byte) bool   { return c == ' ' || c == '\t' || c == '\n' || c == '\r' }
func isLetter(c byte) bool  { return 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z' }
func isDigit(c byte) bool   { return '0' <= c && c <= '9' }
func isKeyByte(c byte) bool { return isLetter(c) || isDigit(c) || c == '-' }
