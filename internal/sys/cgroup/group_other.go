//go:build !linux

package cgroup

import (
	"errors"
	"fmt"
	"os"
)

// Group is always empty, since only Linux has control groups.
type Group struct{}

// Available returns no limits.
func Available(Limits) Limits { return Limits{} }

// New fails unless there is nothing to limit.
func New(_ string, l Limits) (*Group, error) {
	if l != (Limits{}) {
		return nil, fmt.Errorf("control groups need Linux: %w", errors.ErrUnsupported)
	}
	return &Group{}, nil
}

// Procs returns no files.
func (*Group) Procs() []*os.File { return nil }

// Hit reports that no limit was reached.
func (*Group) Hit() (memory, pids bool) { return false, false }

// Close does nothing.
func (*Group) Close() error { return nil }
