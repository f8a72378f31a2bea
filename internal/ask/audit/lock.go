package audit

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/cordon-sandbox/cordon/internal/base/waiting"
)

// ErrBusy means that another process held the log for too long, and nothing was written.
var ErrBusy = errors.New("another process is holding the audit log")

const (
	// The lock is held for microseconds, so one that outlasts lockWait belongs to
	// a stopped process. Later appends then wait only busyWait, until one succeeds.
	lockWait = 3 * time.Second
	busyWait = 20 * time.Millisecond
)

// awaitLock polls, since the usual wait is far shorter than it takes to start a thread that blocks.
func awaitLock(ctx context.Context, file *os.File, wait time.Duration) error {
	if held, err := tryLock(file); held || err != nil {
		return err
	}
	const what = "another cordon that is writing the audit log"
	ctx, end := waiting.For(ctx, what)
	defer end()
	// Summing the pauses, unlike a deadline, leaves out time that we spent stopped.
	var waited time.Duration
	for pause := 50 * time.Microsecond; waited < wait; pause = min(2*pause, 2*time.Millisecond) {
		// A run that was cancelled still has its end to record.
		if ctx.Err() != nil && waited >= waiting.Patience {
			return fmt.Errorf("%w: %w", ErrBusy, context.Cause(ctx))
		}
		time.Sleep(pause)
		waited += pause
		if held, err := tryLock(file); held || err != nil {
			return err
		}
	}
	return ErrBusy
}
