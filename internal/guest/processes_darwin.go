package guest

import (
	"errors"
	"fmt"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

const allProcesses = "kern.proc.all"

// Process states, from sys/proc.h.
const (
	stateStopped = 4
	stateZombie  = 5
)

// members finds the sandbox's processes: Seatbelt lets the guest signal those
// and no others, however they have detached themselves.
type members struct{}

func (*guest) members() members { return members{} }

// markMembers makes sure of that, or ending the sandbox would end all that the user runs.
func (*guest) markMembers() error {
	// An orphan's parent is launchd, which refuses signals anyway.
	if supervisor := os.Getppid(); supervisor <= 1 || !errors.Is(unix.Kill(supervisor, 0), unix.EPERM) {
		return errors.New("the Seatbelt profile lets the sandbox signal processes outside it")
	}
	if _, err := unix.SysctlKinfoProcSlice(allProcesses); err != nil {
		return fmt.Errorf("listing processes: %w", err)
	}
	return nil
}

// List returns the living members other than this process.
func (members) List() (pids []int) {
	all, _ := unix.SysctlKinfoProcSlice(allProcesses)
	for i := range all {
		pid := int(all[i].Proc.P_pid)
		if pid > 1 && pid != os.Getpid() && all[i].Proc.P_stat != stateZombie && unix.Kill(pid, 0) == nil {
			pids = append(pids, pid)
		}
	}
	return pids
}

// killAll ends every command, and waits until they are gone.
func (g *guest) killAll() {
	// A process that waits for its terminal to drain can outlast the signal for long.
	deadline := time.Now().Add(5 * time.Second)
	for ; g.mediator != nil && time.Now().Before(deadline); time.Sleep(time.Millisecond) {
		pids := g.members().List()
		if len(pids) == 0 {
			g.children.awaitNone()
			return
		}
		for _, pid := range pids {
			_ = unix.Kill(pid, unix.SIGKILL)
		}
	}
}

func parentOf(pid int) int {
	process, err := unix.SysctlKinfoProc("kern.proc.pid", pid)
	if err != nil {
		return 0
	}
	return int(process.Eproc.Ppid)
}

func isStill(pid int, _ bool) bool {
	process, err := unix.SysctlKinfoProc("kern.proc.pid", pid)
	return err != nil || process.Proc.P_stat == stateStopped || process.Proc.P_stat == stateZombie
}

func stop(pid int) error { return unix.Kill(pid, unix.SIGSTOP) }

// isAskedToSuspend is false, since macOS does not show pending signals.
func isAskedToSuspend(int) bool { return false }
