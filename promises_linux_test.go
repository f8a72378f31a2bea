package cordon_test

import (
	"os"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/cordon-sandbox/cordon"
)

func keep(t *testing.T, options cordon.Options) *cordon.Sandbox {
	t.Helper()
	options.Name = "box"
	sandbox, err := cordon.NewSandbox(t.Context(), "", options, nil)
	must(t, err)
	t.Cleanup(func() { _ = cordon.RemoveSandbox("box", true) })
	return sandbox
}

func TestACommandInASandboxIsNotLeftWithoutItsOptions(t *testing.T) {
	home, _ := enterProject(t)
	must(t, os.WriteFile(home+"/notes", []byte("private"), 0o644))
	made := cordon.Options{Protect: []string{"kept"}}
	sandbox := keep(t, made)
	for name, options := range map[string]cordon.Options{"--profile": {Profile: "read-only"}, "--hide": {Hide: []string{"~/notes"}}} {
		cmd := sandbox.Command(t.Context(), "sh", "-c", "touch ran; cat ~/notes")
		cmd.Options = options
		_, planErr := cmd.Plan()
		output, err := cmd.Output()
		if len(output) > 0 || cordon.ExitCode(err) != cordon.ExitFailed || !strings.Contains(err.Error(), name) || planErr == nil {
			t.Errorf("%s: got %q, %v, and for the plan %v", name, output, err, planErr)
		}
		wantAbsent(t, "ran")
	}
	// Those that hold already are no obstacle.
	cmd := sandbox.Command(t.Context(), "echo", "ran")
	cmd.Options = made
	cmd.Options.Profile = "workspace-write"
	wantOutput(t, cmd, "ran\n")
}

func TestARuleMeansInTheLibraryWhatItDoesInConfig(t *testing.T) {
	enterProject(t)
	for _, prefix := range [][]string{{"touch ran"}, {" touch  ran "}, {"touch ", "ran"}} {
		cmd := cordon.Shell(t.Context(), "touch ran")
		cmd.Options = cordon.Options{Profile: "workspace-write", Rules: []cordon.Rule{{Prefix: prefix, Decision: "deny"}}}
		if err := cmd.Run(); cordon.ExitCode(err) != cordon.ExitFailed || len(cmd.Report().Denials) != 1 {
			t.Errorf("%q: got %v and %+v", prefix, err, cmd.Report())
		}
		wantAbsent(t, "ran")
	}
}

func TestAPlanWithNoSandboxExplainsItself(t *testing.T) {
	enterProject(t)
	t.Setenv("GEMINI_SANDBOX", "false")
	cmd := cordon.Command("true")
	cmd.Options.Gemini = true
	plan, err := cmd.Plan()
	must(t, err)
	for op, target := range map[string]string{"write": ".envrc", "connect": "example.com"} {
		if verdict, err := plan.Explain(op, target); err != nil || !verdict.Allowed || verdict.Rule != "no sandbox" {
			t.Errorf("got %+v, %v", verdict, err)
		}
	}
}

func TestANewSandboxLeavesTheCallersDescriptorsAlone(t *testing.T) {
	enterProject(t)
	var ends [2]int
	must(t, unix.Pipe(ends[:]))
	reader := os.NewFile(uintptr(ends[0]), "pipe")
	defer reader.Close()
	keep(t, cordon.Options{})
	if flags, err := unix.FcntlInt(uintptr(ends[1]), unix.F_GETFD, 0); err != nil || flags&unix.FD_CLOEXEC != 0 {
		t.Errorf("the descriptor has the flags %#x, %v", flags, err)
	}
	// Nor does the keeper hold it open.
	must(t, unix.Close(ends[1]))
	must(t, unix.SetNonblock(ends[0], true))
	if size, err := unix.Read(ends[0], make([]byte, 1)); size != 0 || err != nil {
		t.Errorf("the pipe has not ended: %d, %v", size, err)
	}
}

func TestASandboxIsNotTakenForStoppedForLackOfDescriptors(t *testing.T) {
	enterProject(t)
	sandbox := keep(t, cordon.Options{})
	var before unix.Rlimit
	must(t, unix.Getrlimit(unix.RLIMIT_NOFILE, &before))
	must(t, unix.Setrlimit(unix.RLIMIT_NOFILE, &unix.Rlimit{Cur: 128, Max: before.Max}))
	defer func() { _ = unix.Setrlimit(unix.RLIMIT_NOFILE, &before) }()
	var taken []int
	for {
		fd, err := unix.Open("/", unix.O_CLOEXEC, 0)
		if err != nil {
			break
		}
		taken = append(taken, fd)
	}
	stopErr := sandbox.Stop()
	removeErr := cordon.RemoveSandbox("box", true)
	for _, fd := range taken {
		must(t, unix.Close(fd))
	}
	all, err := cordon.Sandboxes()
	if stopErr == nil || removeErr == nil || err != nil || len(all) != 1 || all[0].State != "running" {
		t.Errorf("stop gives %v and rm %v, and that leaves %+v, %v", stopErr, removeErr, all, err)
	}
}
