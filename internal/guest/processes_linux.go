package guest

import (
	"bytes"
	"errors"
	"fmt"
	"iter"
	"os"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/cordon-sandbox/cordon/internal/proto/wire"
	"github.com/cordon-sandbox/cordon/internal/sys/linux"
)

// markMembers tells the sandbox's processes from others in the same PID namespace.
func (g *guest) markMembers() error {
	if g.setup.Seal != wire.Unsealed {
		// gVisor has neither the marker nor subreapers.
		g.setup.Marker = uint64(linux.Pod)
		return nil
	}
	if (g.setup.Wall == wire.Engine || g.setup.Machine != nil) && os.Getpid() == 1 {
		// With no filter, a command could shed the marker.
		g.setup.Marker = 0
	} else if g.setup.Marker == 0 {
		return errors.New("a sandbox without a PID namespace needs a marker")
	}
	// Orphans must stay descendants, for the deputy to read their memory.
	if g.setup.Marker != 0 {
		if err := errors.Join(g.members().Join(), unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)); err != nil {
			return fmt.Errorf("marking the sandbox's processes: %w", err)
		}
	}
	return nil
}

func (g *guest) members() linux.Members { return linux.Members(g.setup.Marker) }

// killAll ends every command, and waits until they are gone.
func (g *guest) killAll() {
	if g.setup.Marker != 0 {
		if g.members() == linux.Pod || g.children.any() {
			g.members().Kill()
		}
	} else if os.Getpid() == 1 {
		// As the first of a PID namespace, this reaches that namespace alone.
		_ = unix.Kill(-1, unix.SIGKILL)
	}
	g.children.awaitNone()
}

// any reports whether the guest has a child.
func (r *reaper) any() bool {
	var info unix.Siginfo
	return unix.Waitid(unix.P_ALL, 0, &info, unix.WEXITED|unix.WNOHANG|unix.WNOWAIT|unix.WALL, nil) != unix.ECHILD
}

func parentOf(pid int) int { return int(linux.Field(linux.ProcFile(pid, "status"), "PPid", 10)) }

// threadStates yields the id of each of pid's threads, with its state's letter.
func threadStates(pid int) iter.Seq2[int, byte] {
	return func(yield func(int, byte) bool) {
		for _, name := range linux.Names("/proc/" + strconv.Itoa(pid) + "/task") {
			thread, _ := strconv.Atoi(name)
			_, state, found := bytes.Cut(linux.ProcFile(pid, "task/"+name+"/status"), []byte("\nState:\t"))
			if found && !yield(thread, state[0]) {
				return
			}
		}
	}
}

// isHalted is true of the states of a thread that is stopped or has ended.
func isHalted(state byte) bool { return strings.IndexByte("TtZX", state) >= 0 }

// isStill reports whether no thread of pid runs. One that has been signalled
// and cannot be woken, as during a question, will stop before it does.
func isStill(pid int, signalled bool) bool {
	for _, state := range threadStates(pid) {
		if !isHalted(state) && (!signalled || state != 'D') {
			return false
		}
	}
	return true
}

// stop signals each thread that can act on it too, since the kernel may give
// the process's signal to one that cannot be woken.
func stop(pid int) error {
	err := unix.Kill(pid, unix.SIGSTOP)
	for thread, state := range threadStates(pid) {
		if !isHalted(state) {
			_ = unix.Tgkill(pid, thread, unix.SIGSTOP)
		}
	}
	return err
}

// isAskedToSuspend reports whether SIGTSTP is pending for pid.
func isAskedToSuspend(pid int) bool {
	return linux.Field(linux.ProcFile(pid, "status"), "ShdPnd", 16)&(1<<(unix.SIGTSTP-1)) != 0
}
