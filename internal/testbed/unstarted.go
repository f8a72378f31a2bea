//go:build unix

package testbed

import "os/exec"

// Unstarted returns a command line as [Fixture.Start] would run it, for a
// caller that connects the streams itself.
func (f *Fixture) Unstarted(argv ...string) *exec.Cmd {
	p, _ := f.process(argv)
	return p.cmd
}
