// Package gemini parses the arguments, variables and files in which Gemini CLI
// keeps its sandbox settings. Package config decides what to believe of them.
package gemini

import (
	"bytes"
	"errors"
	"fmt"
	"strings"

	"github.com/cordon-sandbox/cordon/internal/base/hint"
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
	if bytes.IndexByte(content, 0) >= 0 {
		return "", faultAt(path, 1, errors.New("the file is UTF-16, or not text"), "save it as UTF-8")
	}
	return strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(strings.TrimPrefix(string(content), "\ufeff")), nil
}

func faultAt(path string, line int, cause error, fix string) error {
	return hint.Wrap(fmt.Errorf("%s:%d: %w", path, line, cause), fix)
}
