//go:build unix

package conformance

import (
	"strings"
	"testing"

	"github.com/cordon-sandbox/cordon/internal/testbed"
)

func eachUnwatched(t *testing.T, test func(*testing.T, *testbed.Fixture)) {
	testbed.EachOrdinary(t, func(t *testing.T, target testbed.Target) {
		if canUnwatch(t, target) {
			test(t, target.New(t))
		}
	})
}

func TestRetryWithAGrant(t *testing.T) {
	eachUnwatched(t, func(t *testing.T, f *testbed.Fixture) {
		const script = `echo x >> count; touch "$OTHER/f"`
		f.Run(script, "--no-watch", f.Answerer("echo deny")).WantExit(1)
		f.WantFile("count", "x\n")
		f.Run(script, "--no-watch", f.Answerer("echo once")).WantExit(0)
		if q := f.WantAsked("write $OTHER")[0]; !strings.Contains(q.Reason, "run again") {
			t.Errorf("the question does not warn of the second run: %s", q.Reason)
		}
		f.WantFile("count", "x\nx\nx\n")
		f.WantFile("$OTHER/f", "")

		f.Run(`echo "$OTHER/f: 2 tests failed" >&2; exit 3`, "--no-watch", f.Answerer("echo once")).WantExit(3)
		f.WantAsked()
	})
}

// neverContent fails in the same way whatever is granted, and notes where it ran.
const neverContent = `echo "${CORDON_SANDBOX:-host}" >> runs; echo "touch: cannot touch '$OTHER/f': Read-only file system" >&2; exit 1`

func TestAProgramIsNeverOfferedUnconfined(t *testing.T) {
	eachUnwatched(t, func(t *testing.T, f *testbed.Fixture) {
		f.Run(neverContent, "--no-watch", f.Answerer("echo once")).WantExit(1)
		f.WantAsked("write $OTHER")
		f.WantFile("runs", "native\nnative\n")
	})
}

func TestAPersonIsOfferedUnconfinedOnce(t *testing.T) {
	eachUnwatched(t, func(t *testing.T, f *testbed.Fixture) {
		for answer, runs := range map[string]string{"always": "native\nnative\nhost\n", "deny": "native\nnative\n"} {
			f.Write("runs", "")
			p := f.Start(f.Shell(neverContent, "--no-watch", "--ask", "queue")...)
			f.Cordon("ask", "answer", awaitQuestion(t, f).ID, "once").WantExit(0)
			offer := awaitQuestion(t, f)
			if offer.Op != "unsandboxed" {
				t.Fatalf("got %+v", offer)
			}
			f.Cordon("ask", "answer", offer.ID, answer).WantExit(0)
			p.Wait().WantExit(1)
			f.WantFile("runs", runs)
			f.Cordon("grants", "ls").Want("")
		}
	})
}

func TestUnconfinedIsOfferedOnTheTerminal(t *testing.T) {
	eachUnwatched(t, func(t *testing.T, f *testbed.Fixture) {
		term := f.StartTerminal(f.Shell(neverContent, "--no-watch")...)
		for _, title := range []string{"wants to write", "wants to run with no sandbox"} {
			term.Await(title)
			term.Await(promptEnd)
			press(term, "y")
		}
		term.Wait().WantExit(1)
		f.WantFile("runs", "native\nnative\nhost\n")
	})
}
