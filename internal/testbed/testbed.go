//go:build unix

// Package testbed drives the real cordon binary from outside, as a user would.
//
// A test calls [Each] to run on every [Target], and [Target.New] for a
// throw-away home and workspace. Work that must succeed goes through
// [Fixture.Run]; work that must not goes through [Target.Refuse], which also
// shows that the same work succeeds with no sandbox. The test package's
// TestMain must call [Main].
package testbed

import (
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"
	"testing"
)

// programs is set by Main, before any test runs.
var programs Programs

// Main builds the programs under test, runs the tests and returns their exit status.
func Main(m *testing.M) int { return WithPrograms(m.Run) }

// WithPrograms is [Main] for any work.
func WithPrograms(run func() int) int {
	unignoreSignals()
	var err error
	if programs, err = Build(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		return 1
	}
	status := run()
	deleteContainers()
	if err := errors.Join(programs.checkRaces(), programs.Remove()); err != nil {
		fmt.Fprintln(os.Stderr, err)
		return 1
	}
	return status
}

// unignoreSignals keeps children from inheriting what nohup or a shell's & has
// had this process ignore. A signal that is caught is reset for them.
func unignoreSignals() {
	for _, sig := range []os.Signal{syscall.SIGINT, syscall.SIGHUP} {
		if signal.Ignored(sig) {
			signal.Notify(make(chan os.Signal, 1), sig)
		}
	}
}

// Binary returns the path of the cordon binary under test.
func Binary() string { return programs.Cordon() }

// Check ends the test if a step of its own set-up failed.
func Check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
