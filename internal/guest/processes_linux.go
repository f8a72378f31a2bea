package guest

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"strconv"

	"golang.org/x/sys/unix"

	"github.com/cordon-sandbox/cordon/internal/proto/wire"
	"github.com/cordon-sandbox/cordon/internal/sys/linux"
)

// everyChild has a wait take threads that were cloned as children too.
const everyChild = unix.WALL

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

// isStill reports whether no thread of pid runs. One that has been signalled
// and sleeps in the kernel, as on a question, will stop before it does.
func isStill(pid int, signalled bool) bool {
	for _, thread := range linux.Names("/proc/" + strconv.Itoa(pid) + "/task") {
		_, state, found := bytes.Cut(linux.ProcFile(pid, "task/"+thread+"/status"), []byte("\nState:\t"))
		if found && !bytes.ContainsAny(state[:1], "TtZX") && (!signalled || state[0] == 'R') {
			return false
		}
	}
	return true
}
