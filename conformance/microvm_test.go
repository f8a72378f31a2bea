//go:build unix

package conformance

import (
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/cordon-sandbox/cordon/internal/testbed"
)

func onMicroVM(t *testing.T, test func(*testing.T, box)) {
	testbed.On(t, []string{"microvm"}, func(t *testing.T, target testbed.Target) { test(t, newBox(t, target)) })
}

func number(t *testing.T, text string) int64 {
	t.Helper()
	n, err := strconv.ParseInt(strings.TrimSpace(text), 10, 64)
	testbed.Check(t, err)
	return n
}

func TestAMachineHasItsOwnKernelRandomnessAndTheRightTime(t *testing.T) {
	onMicroVM(t, func(t *testing.T, b box) {
		const script = `uname -r; cat /proc/sys/kernel/random/uuid; date +%s; grep : /proc/net/dev | cut -d: -f1`
		var seen []string
		for range 2 {
			before := time.Now().Unix()
			r := b.Run(script).WantExit(0)
			said := strings.Fields(r.Stdout)
			if len(said) != 4 || said[3] != "lo" || said[0]+"\n" == b.Host("uname -r") {
				t.Fatalf("want another kernel, with no device but loopback\n%s", r)
			}
			// The emulated clock drifts a little.
			if clock := number(t, said[2]); clock < before-1 || clock > time.Now().Unix()+1 {
				t.Errorf("the machine's clock is at %d, and the run began at %d", clock, before)
			}
			seen = append(seen, said[1])
		}
		if seen[0] == seen[1] {
			t.Errorf("two machines from one saved boot drew %s", seen[0])
		}
	})
}

func TestRewindTakesMemoryAndFilesBackTogether(t *testing.T) {
	onMicroVM(t, func(t *testing.T, b box) {
		// The count is in the shell's memory alone, and the log stays open.
		b.keep(`mkfifo /dev/shm/ask /dev/shm/answer
			(n=0; while read -r _ < /dev/shm/ask; do n=$((n + 1)); echo $n >&3; echo $n > /dev/shm/answer; done) 3> log > /dev/null 2>&1 &`)
		const step = "echo > /dev/shm/ask; cat /dev/shm/answer;"
		b.exec(step + step).Want("1\n2")
		b.do("checkpoint box two").Want("two")
		b.exec(step + step + "touch added").Want("3\n4")
		b.WantFile("log", "1\n2\n3\n4\n")

		undo := b.rewind("two")
		b.Bare("ls; cat log").Want("log\n1\n2")
		b.exec(step + "ls").Want("3\nlog").WantQuiet()
		b.WantFile("log", "1\n2\n3\n")

		b.rewind(undo)
		b.exec(step + "ls").Want("5\nadded\nlog").WantQuiet()
		b.WantFile("log", "1\n2\n3\n4\n5\n")
	})
}

func TestQEMUIsConfinedAndItsDeathFailsTheRun(t *testing.T) {
	onMicroVM(t, func(t *testing.T, b box) {
		p := b.Start(b.Shell("touch half; echo up; sleep 600", "--stage", "--name", uniqueName(b.Fixture))...)
		p.Await("up")
		qemu := strings.TrimSpace(b.Host(b.target.Backend.Engine.Holds))
		b.Bare(`grep -E '^(NoNewPrivs|Seccomp):' /proc/` + qemu + `/status | tr -d '\t'`).Want("NoNewPrivs:1\nSeccomp:2")
		b.Host("kill -KILL " + qemu)
		p.Wait().WantExit(125, "the virtual machine ended unexpectedly")
		b.Bare("ls -A; " + b.target.Backend.Engine.Holds).Want("")
	})
}

func TestAMachineRunsAnImage(t *testing.T) {
	onMicroVM(t, func(t *testing.T, b box) {
		b.Host(`mkdir "$OTHER/root"; tar -C "$OTHER/root" -xf ` + testbed.RootFS(t, testbed.Extras{Files: map[string]string{"/mark": "image\n"}}).Tar)
		b.Run(`cat /mark; echo made > f; test ! -e /usr/share/doc; touch /mark || echo read-only`, "--image", "$OTHER/root").Want("image\nread-only")
		b.WantFile("f", "made\n")
		b.WantUnenforceable("pulls nothing", "--image", "127.0.0.1:1/absent")
	})
}

func TestAMachineThatCannotStartSaysWhy(t *testing.T) {
	onMicroVM(t, func(t *testing.T, b box) {
		b.Exec("PATH=/absent", testbed.Binary(), "run", "--", "/bin/touch", "ran").WantExit(125, "qemu-system", "install QEMU")
		b.Setenv("CORDON_VM_DIR", b.Path("$OTHER/vm"))
		b.Run("touch ran").WantExit(125, "cordon vm prepare")
		b.Write("$OTHER/text", "no kernel\n")
		b.do("vm prepare --package $OTHER/text").WantExit(125, "not a whole .deb file")
		b.do("vm prepare --kernel $OTHER/text").WantExit(125, "text")
		b.do("vm prepare --modules $OTHER").WantExit(125, "--kernel")
		if b.Exists("ran") {
			t.Error("a command ran")
		}
	})
}
