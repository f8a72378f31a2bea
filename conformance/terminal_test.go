//go:build unix

package conformance

import (
	"strings"
	"testing"

	"github.com/cordon-sandbox/cordon/internal/testbed"
)

func TestTerminalInputAndResize(t *testing.T) {
	testbed.Everywhere(t, func(t *testing.T, target testbed.Target) {
		f := target.New(t)
		device, keys := "/dev/tty", "hx\x7fé\r"
		if target.Can(t).SimpleTerminal {
			device, keys = "$(tty)", "hé\r"
		}
		term := f.StartTerminal(f.Shell(`test -t 0; test -t 1; test -t 2; test -c "$(tty)"; device=` + device + `
			stty size > $device; read -r line < $device; echo "got $line" > /dev/stdout
			trap 'stty size; exit 3' WINCH; echo waiting; while :; do sleep 0.05; done`)...)
		term.Await("24 80\r\n")
		term.Send(keys)
		term.Await("got hé\r\n")
		term.Await("waiting")
		term.Resize(40, 120)
		term.Await("40 120")
		term.Wait().WantExit(3)
	})
}

func TestTerminalControlKeys(t *testing.T) {
	testbed.Widely(t, func(t *testing.T, target testbed.Target) {
		f := target.New(t)
		keys := map[string]int{"\x03": 130}
		if !target.Can(t).SimpleTerminal {
			keys["\x04"] = 0
		}
		for key, code := range keys {
			term := f.StartTerminal(f.Shell("echo ready; exec cat")...)
			term.Await("ready\r\n")
			term.Send("up\r")
			term.Await("up\r\nup") // the echo, then cat's copy
			term.Send(key)
			term.Wait().WantExit(code)
		}
	})
}

func TestTerminalWithRedirectedStreams(t *testing.T) {
	testbed.Each(t, func(t *testing.T, target testbed.Target) {
		f := target.New(t)
		f.StartTerminal("sh", "-ec", `
			cordon run -- sh -ec 'test -t 0; test ! -t 1; printf "a\nb"; echo shown >&2' > out
			echo piped | cordon run -- sh -ec 'test ! -t 0; test -t 1; cat'`).Wait().WithoutNotice().Want("shown\r\npiped")
		f.WantFile("out", "a\nb")
	})
}

func TestTerminalOutputIsComplete(t *testing.T) {
	testbed.Each(t, func(t *testing.T, target testbed.Target) {
		f := target.New(t)
		r := f.StartTerminal(f.Inside(nil, "seq", "20000")...).Wait().WithoutNotice().WantExit(0)
		if want := strings.ReplaceAll(f.Host("seq 20000"), "\n", "\r\n"); r.Stdout != want {
			t.Errorf("got %d bytes, want %d", len(r.Stdout), len(want))
		}
	})
}

const waitingJob = `echo running; read -r line; echo "resumed with $line"; exit 5`

func TestSuspendAndResume(t *testing.T) {
	testbed.Need(t, testbed.Bash)
	testbed.Each(t, func(t *testing.T, target testbed.Target) {
		f := target.New(t)
		f.Setenv("PS1", "prompt> ")
		f.Write("job", waitingJob)
		term := f.StartTerminal("bash", "--norc", "--noediting", "-i")
		term.Await("prompt> ")
		term.Send("cordon run -- sh job\r")
		term.Await("running")
		term.Send("\x1a")
		term.Await("Stopped")
		term.Await("prompt> ")
		term.Send("fg\r")
		term.Await("sh job")
		term.Send("input\n")
		term.Await("resumed with input")
		term.Await("prompt> ")
		term.Send("exit $?\r")
		term.Wait().WantExit(5)
	})
}

func TestJobControlInside(t *testing.T) {
	testbed.Need(t, testbed.Bash)
	testbed.Each(t, func(t *testing.T, target testbed.Target) {
		f := target.New(t)
		f.Write("job", waitingJob)
		term := f.StartTerminal(f.Inside([]string{"--env", "PS1=prompt> ", "--env", "HISTFILE="}, "bash", "--norc", "--noediting", "-i")...)
		term.Await("prompt> ")
		term.Send("sh job\r")
		term.Await("running")
		term.Send("\x1a")
		term.Await("Stopped")
		term.Await("prompt> ")
		term.Send("fg; exit $?\r")
		term.Await("sh job")
		term.Send("input\r")
		term.Wait().WantExit(5)
	})
}

func TestTerminalModesAreRestored(t *testing.T) {
	testbed.Each(t, func(t *testing.T, target testbed.Target) {
		target.Contrast(t, func(f *testbed.Fixture) (testbed.Result, bool) {
			crash := f.Shell("stty raw -echo; touch started; kill -9 $$")
			r := f.StartTerminal(append([]string{"sh", "-c", `stty -g > before; "$@"; stty -g > after`, "sh"}, crash...)...).Wait()
			f.WantFile("started", "")
			return r, f.Read("before") != f.Read("after")
		})
	})
}
