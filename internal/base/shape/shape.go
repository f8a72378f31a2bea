// Package shape refuses JSON and TOML whose shape would cost a decoder far more than its size:
// decoders recurse at each level, and TOML's compares each key with all before it.
// Syntax errors are left for the decoder to report.
package shape

import (
	"errors"
	"fmt"
	"strings"

	"github.com/cordon-sandbox/cordon/internal/base/hint"
)

// The limits. Those on items are the usual ones, for callers to pass.
const (
	MaxDepth      = 100
	MaxJSONValues = 100_000
	MaxTOMLKeys   = 20_000
	// maxPath bounds a TOML key together with its tables' names, which an encoder repeats.
	maxPath = 4096
)

// ErrLimit is the cause of every refusal.
var ErrLimit = errors.New("past the limit")

func exceeded(name, before, limit string) error {
	line := 1 + strings.Count(before, "\n")
	return hint.Wrap(fmt.Errorf("%s:%d: %w of %s", name, line, ErrLimit, limit), "remove what is not needed")
}

func levels() string { return fmt.Sprintf("%d levels of nesting", MaxDepth) }
