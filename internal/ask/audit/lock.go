package audit

import (
	"errors"
	"os"
	"time"
)

// ErrBusy means that another process held the log for too long, and nothing was written.
var ErrBusy = errors.New("another process is holding the audit log")

const (
	// The lock is held for microseconds, so one that outlasts lockWait belongs to
	// a stopped process. Later appends then wait only busyWait, until one succeeds.
	lockWait = 3 * time.Second
	busyWait = 20 * time.Millisecond
)

// lock polls, because a blocking flock cannot be given up.
func lock(file *os.File, wait time.Duration) error {
	// Summing the pauses, unlike a deadline, leaves out time that we spent stopped.
	for pause := 50 * time.Microsecond; ; pause = min(2*pause, 2*time.Millisecond) {
		if held, err := tryLock(file); held || err != nil {
			return err
		}
		if wait <= 0 {
			return ErrBusy
		}
		time.Sleep(pause)
		wait -= pause
	}
}
