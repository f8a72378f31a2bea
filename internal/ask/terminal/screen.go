package terminal

import "bytes"

// screen follows what a command has done to the terminal, as far as a prompt
// needs to know in order to step in and out.
type screen struct {
	alternate, cursorHidden, editing bool
	midLine                          bool
	// tail keeps a sequence whole that two writes split.
	tail []byte
}

func (s *screen) follow(output []byte) {
	if len(output) == 0 {
		return
	}
	s.midLine = output[len(output)-1] != '\n'
	const longest = 24
	seen := append(s.tail, output...)
	for rest := seen; ; {
		_, after, found := bytes.Cut(rest, []byte("\x1b[?"))
		if rest = after; !found {
			break
		}
		end := bytes.IndexFunc(rest, func(r rune) bool { return r != ';' && (r < '0' || r > '9') })
		if end >= 0 && (rest[end] == 'h' || rest[end] == 'l') {
			for mode := range bytes.SplitSeq(rest[:end], []byte(";")) {
				s.set(string(mode), rest[end] == 'h')
			}
		}
	}
	s.tail = append(s.tail[:0], seen[max(0, len(seen)-longest):]...)
}

func (s *screen) set(mode string, on bool) {
	switch mode {
	case "1049", "1047", "47":
		s.alternate = on
	case "25":
		s.cursorHidden = !on
	case "2004":
		s.editing = on
	}
}

const (
	// neutral ends any half-written sequence, and undoes the colours, character
	// sets and held-back drawing with which a command could garble a prompt.
	neutral         = "\x18\x1b\\\x1b[?2026l\x1b[0m\x1b(B\x0f\x1b[?7h"
	enterAlternate  = "\x1b[?1049h\x1b[H\x1b[2J"
	leaveAlternate  = "\x1b[?1049l"
	wholeScreenArea = "\x1b7\x1b[r\x1b8"
)

// around returns what to write before and after a prompt, and whether the
// command has to draw its screen again.
func (s *screen) around() (before, after string, redraw bool) {
	switch {
	case s.alternate:
		return neutral + leaveAlternate + neutral + wholeScreenArea, enterAlternate, true
	case s.cursorHidden || s.editing:
		// It redraws its last lines in place, so they must not move.
		return neutral + enterAlternate, leaveAlternate, false
	case s.midLine:
		s.midLine = false
		return neutral + "\r\n", "", false
	}
	return neutral, "", false
}
