//go:build unix

package kept

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"time"

	"github.com/cordon-sandbox/cordon/internal/base/hint"
	"github.com/cordon-sandbox/cordon/internal/base/state"
	"github.com/cordon-sandbox/cordon/internal/plan/config"
	"github.com/cordon-sandbox/cordon/internal/policy"
)

// Record is what is needed to start a sandbox again.
type Record struct {
	Created time.Time
	// Settings are as they were merged when the sandbox was made.
	Settings config.Loaded
	// Tier is the one that was forced, if any.
	Tier string
	// Rules and Hosts are what `cordon allow` has added.
	Rules []policy.Rule
	Hosts []string
	// Withheld names the variables of --env whose values look secret, and so are not stored.
	Withheld []string
}

// ErrNotFound means that no sandbox has a name.
var ErrNotFound = errors.New("there is no sandbox")

// Load reads the sandbox's record.
func (h Home) Load() (*Record, error) {
	content, err := os.ReadFile(h.record())
	if errors.Is(err, fs.ErrNotExist) {
		if work := h.work(); work != "" {
			return nil, hint.Wrap(fmt.Errorf("the sandbox %q has lost its record %s; %s", h.Name, h.record(), work),
				"put the record back, or copy out what you need and then: cordon rm --force "+h.Name)
		}
		return nil, hint.Wrap(fmt.Errorf("%w named %q", ErrNotFound, h.Name),
			"list them with `cordon ls`, or make one with `cordon run --keep --name "+h.Name+"`")
	} else if err != nil {
		return nil, fmt.Errorf("the sandbox %q cannot be read: %w", h.Name, err)
	}
	record, err := decode(content)
	if err != nil {
		return nil, hint.Wrap(fmt.Errorf("the sandbox %q cannot be read: %w", h.Name, err),
			"use the Cordon that made it, or remove it: cordon rm --force "+h.Name)
	}
	return record, nil
}

// Save writes the sandbox's record.
func (h Home) Save(record *Record) error {
	content, err := encode(record)
	if err != nil {
		return err
	}
	return state.WriteFile(h.record(), content)
}
