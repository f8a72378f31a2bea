//go:build unix

package testbed

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"syscall"
)

// Finally runs a script with no sandbox when the test ends, and requires that
// it succeeds. [Fixture.Host] cannot, as the test's context is over by then.
func (f *Fixture) Finally(script string) {
	f.t.Cleanup(func() {
		ctx, cancel := context.WithTimeout(context.Background(), patience())
		defer cancel()
		cmd := exec.CommandContext(ctx, "/bin/sh", "-ec", script)
		cmd.Dir, cmd.Env = f.Home, f.env
		cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Credential: f.user.Credential()}
		if out, err := cmd.CombinedOutput(); err != nil {
			f.t.Errorf("cleaning up with %q: %v\n%s", script, err, out)
		}
	})
}

// KillIfRunning kills the process alone, unless it has ended already.
func (p *Process) KillIfRunning() {
	p.t.Helper()
	if err := p.cmd.Process.Kill(); !errors.Is(err, os.ErrProcessDone) {
		Check(p.t, err)
	}
}
