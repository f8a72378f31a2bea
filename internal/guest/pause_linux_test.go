package guest

import (
	"os/exec"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"
)

func TestCtrlZDuringAPauseTakesEffectAfterIt(t *testing.T) {
	sleep := exec.CommandContext(t.Context(), "sleep", "20")
	sleep.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if err := sleep.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = sleep.Wait() })
	pid := sleep.Process.Pid
	stopped, err := stopAll(func() []int { return []int{pid} })
	if err != nil {
		t.Fatal(err)
	}
	if err := unix.Kill(pid, unix.SIGTSTP); err != nil {
		t.Fatal(err)
	}
	continueAll(stopped)
	var status unix.WaitStatus
	if _, err := unix.Wait4(pid, &status, unix.WUNTRACED, nil); err != nil || status.StopSignal() != unix.SIGTSTP {
		t.Errorf("want a stop by SIGTSTP, got the status %#x and %v", status, err)
	}
}
