//go:build unix

package conformance

import "testing"

// writeLate makes the file late in the fixture's only pod, after a delay and outside any command.
func (b box) writeLate(delay string) {
	b.t.Helper()
	b.Host(`pod=$(sed -n 's/.*"pod":"\([^"]*\)".*/\1/p' ~/.local/state/cordon/leases/kube/*)
		kubectl exec "$pod" -c sandbox -- sh -ec "sleep ` + delay + `; echo late > '$WORKSPACE/late'"`)
}

// spool is where changes from the pod are first stored, so a file there keeps them from coming back.
const spool = boxFolder + "/stage/spool"

func TestAPodOutlivesAStopThatWouldLoseItsChanges(t *testing.T) {
	onKube(t, func(t *testing.T, b box) {
		b.keep("true", "--stage")
		b.do("checkpoint box early").WantExit(0)
		b.writeLate("0")
		b.Write(spool, "")
		b.do("stop box").WantExit(125, "did not come back", "cordon discard box")
		b.do("rm box").WantExit(125, "did not come back")
		b.do("rewind box").WantExit(125, "did not come back")
		b.wantState("running")
		b.Host(`rm "` + spool + `"`)
		b.do("rm box").WantExit(125, "staged changes")
		b.wantStaged("added late")

		b.exec("cat late").Want("late")
		b.rewind("early")
		b.exec("ls").Want("")
		b.Write(spool, "")
		b.do("discard box").WantExit(0)
		b.wantState("stopped")
	})
}

func TestAnIdlePodEndsOnlyOnceItsChangesAreBack(t *testing.T) {
	onKube(t, func(t *testing.T, b box) {
		b.Host(`cordon run --keep --name box --idle-timeout 2s -- true; : > "` + spool + `"`)
		b.writeLate("3")
		b.Host(`rm "` + spool + `"`)
		eventually(t, "the sandbox has retired", func() bool { return b.state() == "absent" })
		b.WantFile("late", "late\n")
	})
}

func TestAPodsChangesComeBackWhenItsSupervisorIsTerminated(t *testing.T) {
	onKube(t, func(t *testing.T, b box) {
		b.keep("true")
		b.writeLate("0")
		b.Host(`kill "$(head -n 1 ~/.local/state/cordon/sandboxes/.locks/box+live)"`)
		eventually(t, "the sandbox has stopped", func() bool { return b.state() == "stopped" })
		b.WantFile("late", "late\n")
	})
}
