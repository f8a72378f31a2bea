package conformance

import (
	"fmt"
	"os"
	"strconv"
	"strings"
	"sync"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/cordon-sandbox/cordon/internal/testbed"
)

// keeper returns the id of the process that listens for the sandbox.
func (b box) keeper() int {
	b.t.Helper()
	folder, err := os.Open(b.Path(boxFolder))
	testbed.Check(b.t, err)
	defer folder.Close()
	socket, err := unix.Socket(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	testbed.Check(b.t, err)
	defer unix.Close(socket)
	testbed.Check(b.t, unix.Connect(socket, &unix.SockaddrUnix{Name: fmt.Sprintf("/proc/self/fd/%d/socket", folder.Fd())}))
	peer, err := unix.GetsockoptUcred(socket, unix.SOL_SOCKET, unix.SO_PEERCRED)
	testbed.Check(b.t, err)
	return int(peer.Pid)
}

// waiting starts a cordon command, and returns once that has said what it waits for.
func (b box) waiting(line, what string) *testbed.Process {
	b.t.Helper()
	p := b.Start("sh", "-c", "exec cordon "+line+" 2>&1")
	p.Await("waiting for " + what)
	return p
}

func TestAWaitForASuspendedKeeperIsSaidAndEnds(t *testing.T) {
	testbed.On(t, []string{"namespaces"}, func(t *testing.T, target testbed.Target) {
		b := newBox(t, target)
		b.keep("true")
		keeper := b.keeper()
		testbed.Check(t, unix.Kill(keeper, unix.SIGSTOP))
		resume := sync.OnceFunc(func() { _ = unix.Kill(keeper, unix.SIGCONT) })
		defer resume()
		b.exec("touch late", "--timeout", "100ms").WantExit(124, "waiting for the sandbox box", "suspended")
		for _, command := range []string{"stop", "checkpoint", "rm -f"} {
			b.do(command+" --timeout 100ms box").WantExit(124, "waiting for", "process "+strconv.Itoa(keeper))
		}
		stop := b.waiting("stop box", "the supervisor")
		quick := b.waiting("exec box -- true", "the sandbox's supervisor")
		quick.Signal(unix.SIGKILL)
		quick.Wait()
		resume()
		stop.Wait().WantExit(0)
		b.wantState("stopped")
		if b.Exists("late") {
			t.Error("the command ran after its client had given up")
		}
	})
}

func TestAWaitForASuspendedManagerIsSaidAndEnds(t *testing.T) {
	testbed.On(t, []string{"namespaces"}, func(t *testing.T, target testbed.Target) {
		b := newBox(t, target)
		b.keep("touch .envrc", "--stage", "--create", ".envrc")
		// While it asks, it holds the sandbox and has that paused.
		apply := b.StartTerminal("cordon", "apply", "box")
		apply.Await("Leave it out")
		b.exec("touch $TMPDIR/late", "--timeout", "100ms").WantExit(124, "paused")
		for _, command := range []string{"stop", "rm -f"} {
			b.do(command+" --timeout 100ms box").WantExit(124, "another cordon command", "process "+strconv.Itoa(apply.PID()))
		}
		quick := b.waiting("exec box -- ls /tmp", "the sandbox box")
		list := b.waiting("checkpoints box", "another cordon command")
		apply.Send("n")
		apply.Wait().WantExit(1)
		list.Wait().WantExit(0)
		if r := quick.Wait().WantExit(0); strings.Contains(r.Stdout, "late") {
			t.Errorf("the command ran after its client had given up\n%s", r)
		}
	})
}

func TestNoLockOutlastsItsSandbox(t *testing.T) {
	eachBox(t, func(t *testing.T, b box) {
		const locks = "ls $HOME/.local/state/cordon/sandboxes/.locks"
		b.keep("true")
		testbed.Check(t, unix.Kill(b.keeper(), unix.SIGKILL))
		// An earlier release has left this one.
		b.Write("$HOME/.local/state/cordon/sandboxes/.locks/old+manage", "")
		b.do("rm box").WantExit(0)
		b.do("exec absent -- true").WantExit(125)
		b.Bare(locks).Want("")
	})
}
