package shellrules

import (
	"errors"
	"fmt"
	"io"
	"runtime"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/cordon-sandbox/cordon/internal/base/hint"
)

const (
	maxLine   = 128<<10 - 1 // the longest argument that Linux passes to a shell
	maxWork   = 16 * maxLine
	maxDepth  = 32
	maxFrames = 5000

	useScript = "put the commands in a script file and run that"
)

// spend bounds the work on text that is read more than once.
func (s *scanner) spend(n int) bool {
	if s.work += n; s.err == nil && (s.work > maxWork || s.depth > maxDepth) {
		s.err = hint.Wrap(errors.New("the shell line is too deeply nested to check"), useScript)
	}
	return s.err == nil
}

// parse reads source as bash would, mending the places where the parser
// differs and would miss a command. It returns nil once the work is spent.
func (s *scanner) parse(source string) (*syntax.File, error) {
	// To bash a carriage return is a letter, and no blank that lets # start a comment.
	text := strings.ReplaceAll(source, "\r", "\x1e")
	if text != source && strings.Contains(source, "\x1e") {
		s.opaque()
	}
	// Bash joins the lines first, and so finds a $( that the parser does not.
	if strings.Contains(text, "$\\\n") {
		s.opaque()
	}
	for s.spend(len(text)) {
		parser := syntax.NewParser(syntax.Variant(syntax.LangBash), syntax.KeepComments(true))
		file, err := parser.Parse(shallowReader{strings.NewReader(text)}, "")
		if err != nil {
			return nil, hint.Wrap(fmt.Errorf("cannot parse the shell line: %w", err),
				"check its quotes and brackets, or "+useScript)
		}
		at := continuedComment(file, text)
		if at < 0 {
			return file, nil
		}
		text = text[:at] + " " + text[at+1:]
	}
	return nil, s.err
}

// shallowReader stops the parser, which has no limit of its own, before a run
// of open brackets grows its stack to a gigabyte.
type shallowReader struct{ io.Reader }

func (r shallowReader) Read(p []byte) (int, error) {
	if runtime.Callers(maxFrames, make([]uintptr, 1)) > 0 {
		return 0, errors.New("it is too deeply nested")
	}
	return r.Reader.Read(p)
}

// continuedComment finds a backslash that ends a comment, or returns -1.
// Bash does not join the next line to such a one.
func continuedComment(file *syntax.File, text string) int {
	if !strings.Contains(text, "\\\n") {
		return -1
	}
	for node := range syntax.Preorder(file) {
		if c, ok := node.(*syntax.Comment); ok && strings.HasSuffix(c.Text, "\\\n") {
			start := min(int(c.Hash.Offset()), len(text))
			if i := strings.Index(text[start:], "\\\n"); i >= 0 {
				return start + i
			}
		}
	}
	return -1
}
