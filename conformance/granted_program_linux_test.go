package conformance

import (
	"testing"

	"github.com/cordon-sandbox/cordon/internal/testbed"
)

func TestTheTopProcessExecsAProgramGrantedLive(t *testing.T) {
	testbed.On(t, bothTiers, func(t *testing.T, target testbed.Target) {
		f := target.New(t)
		f.Host(`cp /bin/sh "$OTHER/sh"`)
		r := f.Run(`exec "$OTHER/sh" -c 'echo ran; exit 7'`, "--profile", "strict-open", f.Answerer("echo once"))
		if r.WantExit(7); r.Stdout != "ran\n" || len(f.Questions()) == 0 {
			t.Errorf("want the program to run after a question\n%s", r)
		}
	})
}
