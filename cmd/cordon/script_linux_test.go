package main

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
)

func TestMain(m *testing.M) { testscript.Main(m, map[string]func(){"cordon": main}) }

// TestScripts runs each transcript in $WORK/project, with $WORK/home as its home.
func TestScripts(t *testing.T) {
	testscript.Run(t, testscript.Params{
		Dir:                 "testdata",
		RequireExplicitExec: true,
		Cmds:                map[string]func(*testscript.TestScript, bool, []string){"status": status},
		Setup: func(env *testscript.Env) error {
			home := filepath.Join(env.WorkDir, "home")
			env.Setenv("HOME", home)
			env.Setenv("CORDON_NATIVE_TIER", os.Getenv("CORDON_NATIVE_TIER"))
			env.Cd = filepath.Join(env.WorkDir, "project")
			return errors.Join(os.MkdirAll(home, 0o700), os.MkdirAll(env.Cd, 0o700))
		},
	})
}

// status is `! exec` that also requires an exact exit status.
func status(ts *testscript.TestScript, negated bool, args []string) {
	if negated || len(args) < 2 {
		ts.Fatalf("usage: status CODE PROGRAM [ARG...]")
	}
	err := ts.Exec(args[1], args[2:]...)
	if exit, found := errors.AsType[*exec.ExitError](err); !found || strconv.Itoa(exit.ExitCode()) != args[0] {
		ts.Fatalf("got %v, want exit status %s", err, args[0])
	}
}
