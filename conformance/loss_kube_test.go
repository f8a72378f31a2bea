//go:build unix

package conformance

import (
	"testing"
)

// leaveChange has a process that outlives its command write the file late, which only the pod then has.
func (b box) leaveChange() {
	b.t.Helper()
	b.exec(`(until test -e /tmp/go; do sleep 0.05; done; echo late > late) > /dev/null 2>&1 &`).WantExit(0)
	b.inPod(`touch /tmp/go; until test -s '$WORKSPACE/late'; do sleep 0.05; done`)
}

// inPod runs a script in the only pod of the fixture, without Cordon's knowing.
func (b box) inPod(script string) {
	b.t.Helper()
	b.Host(`pod=$(sed -n 's/.*"pod":"\([^"]*\)".*/\1/p' $(find ~/.local/state/cordon/leases -type f))
		kubectl exec "$pod" -c sandbox -- sh -ec "` + script + `"`)
}

// blockReturn puts a file where changes from the pod are first stored.
const blockReturn = boxFolder + "/stage/spool"

func TestAPodOutlivesAStopThatWouldLoseItsChanges(t *testing.T) {
	onKube(t, func(t *testing.T, b box) {
		b.keep("true", "--stage")
		b.leaveChange()
		b.Write(blockReturn, "")
		b.do("stop box").WantExit(125, "did not come back", "cordon discard box")
		b.do("rm box").WantExit(125)
		b.wantState("running")
		b.Host(`rm "` + blockReturn + `"`)
		b.do("rm box").WantExit(125, "staged changes")
		b.do("stop box").WantExit(0)
		b.wantStaged("added late")

		b.exec("true").WantExit(0)
		b.Write(blockReturn, "")
		b.do("discard box").WantExit(0)
		b.wantState("stopped")
	})
}

func TestAnIdlePodBringsItsChangesBack(t *testing.T) {
	onKube(t, func(t *testing.T, b box) {
		b.keep(`(sleep 1; echo late > late) > /dev/null 2>&1 &`, "--idle-timeout", "3s")
		eventually(t, "the sandbox has retired", func() bool { return b.state() == "absent" })
		b.WantFile("late", "late\n")
	})
}
