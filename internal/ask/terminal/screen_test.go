package terminal

import (
	"strings"
	"testing"
)

func TestAround(t *testing.T) {
	type steps struct {
		before, after string
		redraw        bool
	}
	fullScreen := steps{neutral + leaveAlternate + neutral + wholeScreenArea, enterAlternate, true}
	inPlace := steps{neutral + enterAlternate, leaveAlternate, false}
	for output, want := range map[string]steps{
		"line\n":                       {before: neutral},
		"half a line":                  {before: neutral + "\r\n"},
		"\x1b[?1049h":                  fullScreen,
		"\x1b[?1;47h":                  fullScreen,
		"\x1b[?1049htext\x1b[?1049l\n": {before: neutral},
		"\x1b[?25l":                    inPlace,
		"\x1b[?2004h":                  inPlace,
		"\x1b[?25l\x1b[?25h\n":         {before: neutral},
		"\x1b[?1049$p\n":               {before: neutral},
	} {
		// A write can end anywhere in a sequence.
		for cut := range len(output) {
			var s screen
			s.follow([]byte(output[:cut]))
			s.follow([]byte(output[cut:]))
			var got steps
			if got.before, got.after, got.redraw = s.around(); got != want {
				t.Errorf("%q cut at %d: got %#v, want %#v", output, cut, got, want)
			}
		}
	}
}

var yesOrNo = []Choice{{Keys: "y1", Label: "Yes"}, {Keys: "n", Label: "No"}}

func TestChoose(t *testing.T) {
	prompt := Prompt{Choices: yesOrNo}
	for input, want := range map[string]int{
		"y": 0, "Y": 0, "1": 0, "y\r": 0, "n": 1, "\x1b": 1, "\x03": 1, "\x1b[27u": 1,
		"": -1, "\r": -1, "x": -1, "y1": -1, "yes": -1, "\x1b[A": -1, "\x1b[200~y\x1b[201~": -1, "\x1b[?1;2$y": -1,
	} {
		if got := prompt.choose([]byte(input)); got != want {
			t.Errorf("%q: got %d, want %d", input, got, want)
		}
	}
}

func TestRenderCleansAndShortens(t *testing.T) {
	long := "start\x1b[2J\n" + strings.Repeat("x", 100*shownLimit) + "end"
	got := (&Prompt{Title: long, Subject: long, Detail: long, Choices: yesOrNo}).render(false)
	if strings.Contains(got, "\x1b") || strings.Count(got, "\n") != 3 || strings.Count(got, "xend") != 3 ||
		len(got) > 4*shownLimit || !strings.Contains(got, "[y] Yes") {
		t.Errorf("got %.3000q", got)
	}
}
