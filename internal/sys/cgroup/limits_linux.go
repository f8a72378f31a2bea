package cgroup

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"

	"golang.org/x/sys/unix"
)

// The kernel's bounds. Times are in microseconds.
const (
	maxPids     = 1 << 22
	minQuota    = 1000
	maxQuota    = 1 << 40
	usualPeriod = 100_000
	maxPeriod   = 1_000_000
)

// setting is a value for one of a cgroup's files.
type setting struct {
	file, value string
	tolerated   error
}

func (l Limits) settings(c controller, unified bool) []setting {
	switch c {
	case memoryController:
		// The swap files are absent where the kernel does not account for swap.
		bytes := strconv.FormatInt(l.Memory, 10)
		if unified {
			return []setting{{"memory.max", bytes, nil}, {"memory.swap.max", "0", fs.ErrNotExist}}
		}
		return []setting{
			{"memory.limit_in_bytes", bytes, nil},
			{"memory.memsw.limit_in_bytes", bytes, fs.ErrNotExist},
			{"memory.swappiness", "0", fs.ErrNotExist},
			// A parent's choice to freeze at the limit, not kill, is inherited.
			{"memory.oom_control", "0", fs.ErrNotExist},
		}
	case pidsController:
		return []setting{{"pids.max", strconv.Itoa(min(l.Pids, maxPids)), nil}}
	case cpuController:
		length := float64(usualPeriod)
		if l.CPUs*length < minQuota {
			length = maxPeriod
		}
		period := strconv.FormatFloat(length, 'f', 0, 64)
		quota := strconv.FormatFloat(min(max(l.CPUs*length, minQuota), maxQuota), 'f', 0, 64)
		if unified {
			return []setting{{"cpu.max", quota + " " + period, nil}}
		}
		// Version 1 refuses a quota above an ancestor's, which then binds instead.
		return []setting{{"cpu.cfs_period_us", period, nil}, {"cpu.cfs_quota_us", quota, unix.EINVAL}}
	}
	return nil
}

func (s setting) write(dir string) error {
	f, err := os.OpenFile(filepath.Join(dir, s.file), os.O_WRONLY, 0)
	if err == nil {
		_, err = f.WriteString(s.value)
		err = errors.Join(err, f.Close())
	}
	if errors.Is(err, s.tolerated) {
		return nil
	}
	return err
}
