// Package gemini parses the arguments, variables and files in which Gemini CLI
// keeps its sandbox settings. Package config decides what to believe of them.
package gemini

import (
	"fmt"
	"strings"

	"github.com/cordon-sandbox/cordon/internal/base/hint"
	"github.com/cordon-sandbox/cordon/internal/base/textfile"
)

// Switch is a yes or a no that may be left unsaid.
type Switch uint8

// The positions of a switch.
const (
	Unset Switch = iota
	On
	Off
)

// ParseSwitch returns Unset for anything but 1, true, 0 and false.
func ParseSwitch(text string) Switch {
	switch strings.ToLower(strings.TrimSpace(text)) {
	case "1", "true":
		return On
	case "0", "false":
		return Off
	}
	return Unset
}

// AnyEngine is the engine of a sandbox that is turned on without naming one.
const AnyEngine = "true"

// ParseSandbox reads GEMINI_SANDBOX, or a string in its place in the settings.
func ParseSandbox(text string) (sandbox Switch, engine string) {
	switch text = strings.TrimSpace(text); {
	case text == "":
		return Unset, ""
	case ParseSwitch(text) == Off:
		return Off, ""
	case ParseSwitch(text) == On:
		return On, AnyEngine
	case strings.Contains(text, "/"):
		return On, text
	}
	return On, strings.ToLower(text)
}

// SplitList reads a comma list, without its blank items.
func SplitList(text string) (items []string) {
	for item := range strings.SplitSeq(text, ",") {
		if item = strings.TrimSpace(item); item != "" {
			items = append(items, item)
		}
	}
	return items
}

// PlainText takes the BOM and the carriage returns out of a file.
func PlainText(path string, content []byte) (string, error) {
	text, err := textfile.Decode(path, content)
	return textfile.UnixLines(text), err
}

// maxItems bounds each list in a file, since every item costs a look at the disk or a match with each path.
const maxItems = 4096

func tooMany(path string, line int, what string) error {
	return faultAt(path, line, fmt.Errorf("there are more than %d %s", maxItems, what), "remove what is not needed")
}

func faultAt(path string, line int, cause error, fix string) error {
	return hint.Wrap(fmt.Errorf("%s:%d: %w", path, line, cause), fix)
}
