package guest

import (
	"bytes"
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
	hit atomic.Pointer[string]
}

const watchdogEvery = 10 * time.Millisecond

// watchLimits watches the whole sandbox, until a newer command's watchdog takes over.
func (g *guest) watchLimits() (verdict func() string) {
	dog := &watchdog{guest: g}
	if limits := g.setup.Watchdog; limits.Memory == 0 && limits.Pids == 0 {
		return dog.verdict
	}
	g.watchdog.Store(dog)
	go func() {
		for ; g.watchdog.Load() == dog; time.Sleep(watchdogEvery) {
			limit := dog.look(0)
			if limit != "" {
				g.killAll()
			}
			if limit == wire.LimitMemory {
				// Left there, those files would end every later command.
				g.mediator.RemoveSharedMemory()
			}
		}
	}()
	return dog.verdict
}

// look records and returns a limit that is exceeded, counting gone tasks that have just ended.
func (d *watchdog) look(gone int) (limit string) {
	limits := d.setup.Watchdog
	pids := d.members().List()
	tasks, resident := gone, int64(0)
	for _, pid := range pids {
		status := linux.ProcFile(pid, "status")
		tasks += threads(status)
		resident += residentMemory(status)
	}
	var inFiles int64
	if limits.Memory > 0 && d.deputy != nil {
		inFiles = d.deputy.SharedMemorySize()
	}
	switch {
	case limits.Memory > 0 && resident+inFiles > limits.Memory && proportionalMemory(pids, inFiles) > limits.Memory:
		limit = wire.LimitMemory
	case limits.Pids > 0 && tasks > limits.Pids && gone+d.commandTasks(pids) > limits.Pids:
		limit = wire.LimitPids
	default:
		return ""
	}
	d.hit.Store(&limit)
	return limit
}

func threads(status []byte) int { return int(linux.Field(status, "Threads", 10)) }

// commandTasks counts the tasks of pids, without those of Cordon's launchers.
func (g *guest) commandTasks(pids []int) (tasks int) {
	own := 0
	for _, pid := range pids {
		// The name comes first, since a launcher may become its command in between.
		isLauncher := bytes.HasPrefix(linux.ProcFile(pid, "cmdline"), []byte(launcherName+"\x00"))
		count := threads(linux.ProcFile(pid, "status"))
		tasks += count
		if isLauncher {
			own += count
		}
	}
	// Any process can take that name, so it excuses no more than the real ones can have.
	const launcherThreads = 12
	return tasks - min(own, int(g.launchers.Load())*launcherThreads)
}

// residentMemory leaves out the pages of files, where the kernel tells them apart. gVisor does not.
func residentMemory(status []byte) int64 {
	own := linux.Field(status, "RssAnon", 10) + linux.Field(status, "RssShmem", 10) + linux.Field(status, "VmSwap", 10)
	return int64(cmp.Or(own, linux.Field(status, "VmRSS", 10))) << 10
}

// proportionalMemory counts shared pages once. It is too slow for every look.
// inFiles is the size of the sandbox's files in /dev/shm, which may be mapped too.
func proportionalMemory(pids []int, inFiles int64) int64 {
	var private, shared int64
	for _, pid := range pids {
		rollup := linux.ProcFile(pid, "smaps_rollup")
		if len(rollup) == 0 {
			private += residentMemory(linux.ProcFile(pid, "status"))
		}
		private += int64(linux.Field(rollup, "Pss_Anon", 10)+linux.Field(rollup, "SwapPss", 10)) << 10
		shared += int64(linux.Field(rollup, "Pss_Shmem", 10)) << 10
	}
	return private + max(shared, inFiles)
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

// processCeiling is the RLIMIT_NPROC that holds a fork bomb between two looks,
// where one can: it counts within a user namespace since Linux 5.14, and never
// binds root. It cannot be the limit itself, since it counts the guest's threads
// too, of which each paused call takes one.
func (g *guest) processCeiling() int {
	if g.setup.Watchdog.Pids == 0 || g.view == nil || os.Geteuid() == 0 || !linux.KernelAtLeast(5, 14) {
		return 0
	}
	const guestThreads = 64
	var inherited unix.Rlimit
	if unix.Getrlimit(unix.RLIMIT_NPROC, &inherited) != nil {
		return 0
	}
	return int(min(2*uint64(g.setup.Watchdog.Pids)+guestThreads, inherited.Cur, math.MaxInt32))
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
