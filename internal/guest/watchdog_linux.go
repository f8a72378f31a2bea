package guest

import (
	"cmp"
	"fmt"
	"math"
	"os"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"github.com/cordon-sandbox/cordon/internal/proto/wire"
	"github.com/cordon-sandbox/cordon/internal/sys/linux"
)

// watchdog enforces the limits that no cgroup does, by looking often.
type watchdog struct {
	*guest
	job *job
	hit atomic.Pointer[string]
}

const watchdogEvery = 10 * time.Millisecond

// watchLimits watches the whole sandbox, until a newer command's watchdog takes over.
func (g *guest) watchLimits(j *job) (verdict func() string) {
	dog := &watchdog{guest: g, job: j}
	if limits := g.setup.Watchdog; limits.Memory == 0 && limits.Pids == 0 {
		return dog.verdict
	}
	g.watchdog.Store(dog)
	go func() {
		for ; g.watchdog.Load() == dog; time.Sleep(watchdogEvery) {
			if dog.look(0) {
				g.killAll()
			}
		}
	}()
	return dog.verdict
}

// look records a limit that is hit, counting gone tasks that have just ended,
// and reports whether it takes a kill to enforce it.
func (d *watchdog) look(gone int) (kill bool) {
	limits := d.setup.Watchdog
	pids := d.members().List()
	tasks, resident := gone, int64(0)
	for _, pid := range pids {
		if status := linux.ProcFile(pid, "status"); pid != d.job.pid || d.job.leader == nil {
			tasks += int(linux.Field(status, "Threads", 10))
			resident += residentMemory(status)
		}
	}
	var limit string
	switch {
	case limits.Memory > 0 && resident > limits.Memory && proportionalMemory(pids) > limits.Memory:
		limit, kill = wire.LimitMemory, true
	case d.job.processCeiling > 0 && tasks+d.overhead(d.job.leader != nil)+1 >= d.job.processCeiling:
		limit = wire.LimitPids
	case limits.Pids > 0 && tasks > limits.Pids:
		limit, kill = wire.LimitPids, true
	default:
		return false
	}
	d.hit.Store(&limit)
	return kill
}

// residentMemory leaves out the pages of files, where the kernel tells them apart. gVisor does not.
func residentMemory(status []byte) int64 {
	own := linux.Field(status, "RssAnon", 10) + linux.Field(status, "RssShmem", 10) + linux.Field(status, "VmSwap", 10)
	return int64(cmp.Or(own, linux.Field(status, "VmRSS", 10))) << 10
}

// proportionalMemory counts shared pages once. It is too slow for every look.
func proportionalMemory(pids []int) (total int64) {
	for _, pid := range pids {
		rollup := linux.ProcFile(pid, "smaps_rollup")
		if len(rollup) == 0 {
			total += residentMemory(linux.ProcFile(pid, "status"))
		}
		total += int64(linux.Field(rollup, "Pss_Anon", 10)+linux.Field(rollup, "Pss_Shmem", 10)+linux.Field(rollup, "SwapPss", 10)) << 10
	}
	return total
}

// verdict names the limit that the command hit, or is empty.
func (d *watchdog) verdict() string {
	if d.hit.Load() == nil && d.setup.Watchdog.Pids > 0 {
		d.look(1)
	}
	if limit := d.hit.Load(); limit != nil {
		return *limit
	}
	return ""
}

// launcherThreads is about what the Go runtime starts for a launcher.
const launcherThreads = 6

// overhead counts Cordon's own tasks in the sandbox.
func (g *guest) overhead(hasLeader bool) int {
	tasks := int(linux.Field(linux.ProcFile(os.Getpid(), "status"), "Threads", 10))
	if hasLeader {
		tasks += launcherThreads
	}
	return tasks
}

// processCeiling is the RLIMIT_NPROC that enforces --pids, where one can: it
// counts within a user namespace since Linux 5.14, and never binds root.
func (g *guest) processCeiling(exec *wire.Exec) int {
	if g.setup.Watchdog.Pids == 0 || g.view == nil || os.Geteuid() == 0 || !linux.KernelAtLeast(5, 14) {
		return 0
	}
	// The deputy's and the reaper's threads are yet to start.
	return g.setup.Watchdog.Pids + g.overhead(exec.HasTerminal()) + 2
}

// pinToCores keeps this thread's children to as many cores as cpus needs.
func pinToCores(cpus float64) error {
	if cpus == 0 {
		return nil
	}
	var allowed, pinned unix.CPUSet
	if err := unix.SchedGetaffinity(0, &allowed); err != nil {
		return fmt.Errorf("limiting CPUs: %w", err)
	}
	// Starting from a changing core spreads concurrent sandboxes.
	const maxCores = 1024
	var cores []int
	for core := range maxCores {
		if allowed.IsSet(core) {
			cores = append(cores, core)
		}
	}
	first := int(time.Now().UnixMicro() % int64(len(cores)))
	for i := range min(int(math.Ceil(cpus)), len(cores)) {
		pinned.Set(cores[(first+i)%len(cores)])
	}
	if err := unix.SchedSetaffinity(0, &pinned); err != nil {
		return fmt.Errorf("limiting CPUs: %w", err)
	}
	return nil
}
