package quick

import (
	"syscall"
	"testing"
)

func TestSignalsReachTheLine(t *testing.T) {
	ends, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_SEQPACKET, 0)
	if err != nil {
		t.Fatal(err)
	}
	defer syscall.Close(ends[0])
	defer syscall.Close(ends[1])
	before := swapAction(syscall.SIGTERM, nil)
	stop := forwardSignals(ends[0])
	for _, signal := range []syscall.Signal{syscall.SIGTERM, syscall.SIGUSR2, syscall.SIGCONT} {
		if err := syscall.Kill(syscall.Getpid(), signal); err != nil {
			t.Fatal(err)
		}
		if got, _ := receive(ends[1]); got != int(signal) {
			t.Errorf("%v arrived as %d", signal, got)
		}
	}
	if stop(); swapAction(syscall.SIGTERM, nil) != before {
		t.Error("the runtime's handler is not back")
	}
}
