package linux

import (
	"bytes"
	"os"
	"strconv"
	"time"

	"golang.org/x/sys/unix"
)

// Members finds the processes of a sandbox. The zero value takes all of a PID
// namespace. Otherwise it is a number that members carry in MarkerLimit.
type Members uint64

// Pod takes all of a PID namespace but its first process and this one's parent.
const Pod Members = 1

// MarkerLimit is a resource limit that the kernel no longer uses, which every
// child inherits and which the seccomp filter stops them from changing.
const MarkerLimit = unix.RLIMIT_LOCKS

// Join marks this process and all that it starts from now on.
func (m Members) Join() error {
	return unix.Setrlimit(MarkerLimit, &unix.Rlimit{Cur: uint64(m), Max: uint64(m)})
}

// Has reports whether pid is a member other than this process.
func (m Members) Has(pid int) bool {
	if pid == os.Getpid() {
		return false
	} else if m == Pod {
		return pid != 1 && pid != os.Getppid()
	}
	var limit unix.Rlimit
	return m == 0 || unix.Prlimit(pid, MarkerLimit, nil, &limit) == nil && limit.Max == uint64(m)
}

// List returns the members other than this process.
func (m Members) List() []int {
	var pids []int
	for _, name := range Names("/proc") {
		if pid, err := strconv.Atoi(name); err == nil && m.Has(pid) {
			pids = append(pids, pid)
		}
	}
	return pids
}

// Kill ends every member, and returns when none is left running.
func (m Members) Kill() {
	for alive := true; alive; {
		alive = false
		for _, pid := range m.List() {
			if unix.Kill(pid, unix.SIGKILL) == nil && !isZombie(pid) {
				alive = true
			}
		}
		if alive {
			time.Sleep(time.Millisecond)
		}
	}
}

func isZombie(pid int) bool { return bytes.Contains(ProcFile(pid, "status"), []byte("\nState:\tZ")) }
