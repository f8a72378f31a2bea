//go:build unix

package testbed

// Inside returns the command line that runs argv in a sandbox with these flags.
// In the control of a refusal it returns argv itself.
func (f *Fixture) Inside(flags []string, argv ...string) []string {
	if f.unconfined {
		return argv
	}
	line := []string{Binary(), "run"}
	for _, flag := range flags {
		line = append(line, f.Expand(flag))
	}
	return append(append(line, "--"), argv...)
}

// Shell is [Fixture.Inside] for a script that stops at its first failure.
func (f *Fixture) Shell(script string, flags ...string) []string {
	return f.Inside(flags, "sh", "-ec", script)
}

// Exec runs a command line to its end, with empty input.
func (f *Fixture) Exec(argv ...string) Result {
	f.t.Helper()
	return f.Start(argv...).Wait()
}

// Cordon runs cordon with exactly these arguments.
func (f *Fixture) Cordon(args ...string) Result {
	f.t.Helper()
	return f.Exec(append([]string{Binary()}, args...)...)
}

// Run runs a script in a sandbox.
func (f *Fixture) Run(script string, flags ...string) Result {
	f.t.Helper()
	return f.Exec(f.Shell(script, flags...)...)
}

// Bare runs a script with no sandbox.
func (f *Fixture) Bare(script string) Result {
	f.t.Helper()
	return f.Exec("sh", "-ec", script)
}

// Host runs a script with no sandbox, requires that it succeeds and returns its output.
func (f *Fixture) Host(script string) string {
	f.t.Helper()
	if script == "" {
		return ""
	}
	return f.Bare(script).WantExit(0).Stdout
}
