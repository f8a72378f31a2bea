//go:build unix

package testbed

import (
	"fmt"
	"regexp"
	"strings"
	"testing"
)

// A Result is the outcome of a command.
type Result struct {
	Code           int // the exit status, or -N if signal N ended the process itself
	Stdout, Stderr string

	t    testing.TB
	argv []string
}

func (r Result) String() string {
	return fmt.Sprintf("command: %q\nexit: %d\nstdout: %.4000s\nstderr: %.4000s", r.argv, r.Code, r.Stdout, r.Stderr)
}

// WantExit requires this exit status, and that stderr mentions each phrase.
func (r Result) WantExit(code int, phrases ...string) Result {
	r.t.Helper()
	if r.Code != code {
		r.t.Fatalf("want exit %d\n%s", code, r)
	}
	for _, phrase := range phrases {
		if !strings.Contains(r.Stderr, phrase) {
			r.t.Fatalf("want %q on stderr\n%s", phrase, r)
		}
	}
	return r
}

// Want requires success, and this output apart from white space around it.
func (r Result) Want(stdout string) Result {
	r.t.Helper()
	if r.Code != 0 || strings.TrimSpace(r.Stdout) != stdout {
		r.t.Fatalf("want exit 0 and stdout %q\n%s", stdout, r)
	}
	return r
}

// NamesNotice ends the line that every run prints where [Capabilities.ReportsNames].
const NamesNotice = "protected name is reported at the end\n"

// WithoutNotice drops each line that ends in [NamesNotice], on a terminal too.
func (r Result) WithoutNotice() Result {
	notice := regexp.MustCompile(`cordon: .*` + strings.TrimSpace(NamesNotice) + `\r*\n`)
	r.Stdout, r.Stderr = notice.ReplaceAllString(r.Stdout, ""), notice.ReplaceAllString(r.Stderr, "")
	return r
}

// WantQuiet requires that Cordon itself said nothing, but for [NamesNotice].
func (r Result) WantQuiet() Result {
	r.t.Helper()
	if strings.Count(r.Stderr, "cordon:") > strings.Count(r.Stderr, NamesNotice) {
		r.t.Errorf("want nothing from Cordon on stderr\n%s", r)
	}
	return r
}

// WantUnenforceable requires that a run with these flags stops before the
// command starts, and names the flag that the backend cannot enforce.
func (f *Fixture) WantUnenforceable(named string, flags ...string) {
	f.t.Helper()
	if r := f.Run("echo started", flags...).WantExit(125, named); r.Stdout != "" {
		f.t.Fatalf("the command ran\n%s", r)
	}
}
