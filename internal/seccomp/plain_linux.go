package seccomp

import (
	"fmt"
)

// InstallPlain is Install for a filter that traps nothing. It asks for no
// flag, so gVisor can do it too.
func (f Filter) InstallPlain() error {
	if _, errno := f.install(0); errno != 0 {
		return fmt.Errorf("installing the seccomp filter: %w", errno)
	}
	return nil
}
