//go:build unix

package qemu

import (
	"strconv"
	"time"
)

func readTSC() uint64

// clockWords tells an emulated kernel how fast its time-stamp counter runs,
// which is the host's. It hangs if it has to measure that itself.
func clockWords() []string {
	began, first := sample()
	time.Sleep(50 * time.Millisecond)
	ended, last := sample()
	khz := (last - first) * 1e6 / uint64(ended.Sub(began))
	return []string{"tsc=reliable", "tsc_early_khz=" + strconv.FormatUint(khz, 10)}
}

// sample reads both clocks, taking the try that was least disturbed.
func sample() (at time.Time, ticks uint64) {
	shortest := ^uint64(0)
	for range 100 {
		before, now, after := readTSC(), time.Now(), readTSC()
		if after-before < shortest {
			shortest, at, ticks = after-before, now, before
		}
	}
	return at, ticks
}
