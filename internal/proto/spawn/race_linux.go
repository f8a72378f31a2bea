//go:build race

package spawn

import (
	"os"
	"sync"
	"syscall"
)

// raceReports is a file that the tests name when they link.
var raceReports string

var openRaceReports = sync.OnceValues(func() (*os.File, error) {
	return os.OpenFile(raceReports, os.O_WRONLY|os.O_APPEND, 0)
})

// reportRaces lets the tests see a guest's races. It gets none of their
// variables and can open no file of theirs, so it reports by standard error.
func reportRaces(guest *syscall.ProcAttr) {
	// Otherwise each guest sleeps for a second as it exits.
	guest.Env = append(guest.Env, "GORACE=atexit_sleep_ms=0")
	if file, err := openRaceReports(); err == nil {
		guest.Files[syscall.Stderr] = file.Fd()
	}
}
