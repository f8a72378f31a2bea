//go:build unix && !linux

package qemu

import (
	"errors"
	"os/exec"
)

// Accelerator returns the best that this user can have.
func Accelerator() string { return Emulated }

// Processor changes with the host's processor.
func Processor() string { return "" }

// Confinement says in words what holds QEMU itself.
func Confinement() string { return "" }

func confined(Machine, []string, []string) (*exec.Cmd, error) {
	return nil, errors.New("QEMU can be confined only on Linux")
}
