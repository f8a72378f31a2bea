//go:build unix

package testbed

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
)

// raceWanted reports whether cordon is built with the race detector. That needs
// a C compiler, and gives a binary that only the native backend can use.
func raceWanted() bool { return os.Getenv("CORDON_TEST_RACE") == "1" }

// races is the folder that takes the detector's reports. On standard error they
// would be missed: a keeper's and a guest's are discarded, and many tests expect a failure.
func (p Programs) races() string { return filepath.Join(p.root, "races") }

func (p Programs) buildWithRaceDetector() error {
	guests := filepath.Join(p.races(), "guests")
	if err := errors.Join(
		os.Mkdir(p.races(), 0o777), os.Chmod(p.races(), 0o777),
		os.WriteFile(guests, nil, 0o666), os.Chmod(guests, 0o666),
	); err != nil {
		return err
	}
	link := "-ldflags=-X " + module + "/internal/proto/spawn.raceReports=" + guests
	return p.compile("CGO_ENABLED=1", "-race", link, module+"/cmd/cordon")
}

// raceEnv is for each command of a fixture.
func (p Programs) raceEnv() []string {
	if !raceWanted() {
		return nil
	}
	return []string{"GORACE=atexit_sleep_ms=0 log_path=" + filepath.Join(p.races(), "process")}
}

// checkRaces returns each report as an error.
func (p Programs) checkRaces() (found error) {
	if !raceWanted() {
		return nil
	}
	entries, found := os.ReadDir(p.races())
	for _, entry := range entries {
		report, err := os.ReadFile(filepath.Join(p.races(), entry.Name()))
		if bytes.Contains(report, []byte("DATA RACE")) {
			err = fmt.Errorf("the race detector reported on cordon (%s):\n%s", entry.Name(), report)
		}
		found = errors.Join(found, err)
	}
	return found
}
