package cordon_test

import (
	"bytes"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"testing/iotest"
	"time"

	"github.com/cordon-sandbox/cordon"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// enterProject moves the test into a new workspace, in a home of its own.
func enterProject(t *testing.T) (home, workspace string) {
	home, err := filepath.EvalSymlinks(t.TempDir())
	must(t, err)
	workspace = home + "/project"
	must(t, os.Mkdir(workspace, 0o700))
	t.Setenv("HOME", home)
	t.Chdir(workspace)
	return home, workspace
}

func wantOutput(t *testing.T, cmd *cordon.Cmd, want string) {
	t.Helper()
	if got, err := cmd.CombinedOutput(); err != nil || string(got) != want {
		t.Errorf("got %q, %v, want %q", got, err, want)
	}
}

func wantAbsent(t *testing.T, path string) {
	t.Helper()
	if _, err := os.Lstat(path); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("%s should be absent, but Lstat gives %v", path, err)
	}
}

func TestStreamsAreBinarySafeAndApart(t *testing.T) {
	// More than a pipe or a channel's window holds.
	input := bytes.Repeat([]byte("\x00\xff\r\n\x04"), 200_000)
	var stderr bytes.Buffer
	cmd := cordon.Command("sh", "-c", "cat; echo done >&2")
	cmd.Stdin, cmd.Stderr = bytes.NewReader(input), &stderr
	if got, err := cmd.Output(); err != nil || !bytes.Equal(got, input) || stderr.String() != "done\n" {
		t.Errorf("got %d of %d bytes, stderr %q, %v", len(got), len(input), &stderr, err)
	}
}

func TestCombinedOutputKeepsOrder(t *testing.T) {
	wantOutput(t, cordon.Command("sh", "-c", "for i in $(seq 50); do echo out; echo err >&2; done"), strings.Repeat("out\nerr\n", 50))
}

func TestNilStdinIsEmpty(t *testing.T) { wantOutput(t, cordon.Command("cat"), "") }

func TestArgumentsMeetNoShell(t *testing.T) {
	wantOutput(t, cordon.Command("printf", "[%s]", "$HOME *", "", "\xff"), "[$HOME *][][\xff]")
}

func TestFailedStdinIsReported(t *testing.T) {
	broken := errors.New("the reader broke")
	cmd := cordon.Command("cat")
	cmd.Stdin = iotest.ErrReader(broken)
	if err := cmd.Run(); !errors.Is(err, broken) {
		t.Errorf("got %v, though the command saw only part of its input", err)
	}
}

func TestFailedStdoutIsReported(t *testing.T) {
	reader, writer := io.Pipe()
	must(t, reader.Close())
	cmd := cordon.Command("echo", "lost")
	cmd.Stdout = writer
	if cmd.Run() == nil {
		t.Error("Run succeeded, though the output was lost")
	}
}

func TestEnvironment(t *testing.T) {
	cmd := cordon.Command("/bin/sh", "-c", `echo "$PLAIN,$A_TOKEN,$B_TOKEN,$SET"`)
	cmd.Env = []string{"PLAIN=1", "A_TOKEN=2", "B_TOKEN=3"}
	cmd.Options.Env = []string{"B_TOKEN", "SET=4"}
	wantOutput(t, cmd, "1,,3,4\n")
}

func TestDirIsTheDefaultWorkspace(t *testing.T) {
	_, workspace := enterProject(t)
	must(t, os.Mkdir("sub", 0o700))
	cmd := cordon.Command("sh", "-c", "pwd; echo kept > inside; touch ../outside 2>/dev/null || echo refused")
	cmd.Dir = "sub"
	wantOutput(t, cmd, workspace+"/sub\nrefused\n")
	wantAbsent(t, "outside")
	if got, err := os.ReadFile("sub/inside"); string(got) != "kept\n" {
		t.Errorf("the host sees %q, %v", got, err)
	}
}

func TestExitErrors(t *testing.T) {
	for _, c := range []struct {
		script  string
		timeout time.Duration
		want    cordon.ExitError
	}{
		{"exit 42", 0, cordon.ExitError{Code: 42}},
		{"kill -KILL $$", 0, cordon.ExitError{Code: 137}},
		{"sleep 3600", time.Millisecond, cordon.ExitError{Code: cordon.ExitTimeout, Limit: "--timeout"}},
	} {
		cmd := cordon.Command("sh", "-c", c.script)
		cmd.Options.Timeout = c.timeout
		err := cmd.Run()
		exit, found := errors.AsType[*cordon.ExitError](err)
		if report := cmd.Report(); !found || *exit != c.want || report.ExitCode != c.want.Code || report.Limit != c.want.Limit {
			t.Errorf("%s: got %v and %+v, want %+v", c.script, err, report, c.want)
		}
	}
}

func TestExecErrors(t *testing.T) {
	enterProject(t)
	must(t, os.WriteFile("data", nil, 0o600))
	for program, want := range map[string]int{"no-such-program": cordon.ExitNotFound, "./data": cordon.ExitNotExecutable} {
		err := cordon.Command(program).Run()
		if failure, found := errors.AsType[*cordon.ExecError](err); !found || cordon.ExitCode(err) != want || !strings.Contains(failure.Message, program) {
			t.Errorf("%s: got %v, want status %d", program, err, want)
		}
	}
}

func TestNothingRunsAfterAFailedStart(t *testing.T) {
	enterProject(t)
	cmd := cordon.Command("touch", "ran")
	cmd.Options.Profile = "nonsense"
	if err := cmd.Run(); cordon.ExitCode(err) != cordon.ExitFailed || cmd.Report().ExitCode != cordon.ExitFailed {
		t.Errorf("an unknown profile gave %v and %+v", err, cmd.Report())
	}
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if err := cordon.CommandContext(ctx, "touch", "ran").Run(); !errors.Is(err, context.Canceled) {
		t.Errorf("an ended context gave %v", err)
	}
	wantAbsent(t, "ran")
}

func TestMisuseIsAnError(t *testing.T) {
	used := cordon.Command("true")
	must(t, used.Run())
	for name, err := range map[string]error{
		"no arguments":        new(cordon.Cmd).Run(),
		"Wait before Start":   cordon.Command("true").Wait(),
		"Signal before Start": cordon.Command("true").Signal(syscall.SIGTERM),
		"second Run":          used.Run(),
	} {
		if err == nil {
			t.Errorf("%s succeeded", name)
		}
	}
}

// startReady starts a command that prints one byte, and waits for that byte.
func startReady(t *testing.T, cmd *cordon.Cmd) (stdout, writeEnd *os.File) {
	t.Helper()
	stdout, writeEnd, err := os.Pipe()
	must(t, err)
	t.Cleanup(func() { stdout.Close(); writeEnd.Close() })
	cmd.Stdout = writeEnd
	must(t, cmd.Start())
	_, err = stdout.Read(make([]byte, 1))
	must(t, err)
	return stdout, writeEnd
}

func TestSignalReachesTheCommand(t *testing.T) {
	cmd := cordon.CommandContext(t.Context(), "sh", "-c", "trap 'exit 7' USR1; sleep 3600 & echo; wait")
	startReady(t, cmd)
	must(t, cmd.Signal(syscall.SIGUSR1))
	if err := cmd.Wait(); cordon.ExitCode(err) != 7 {
		t.Errorf("got %v, want the trap's status 7", err)
	}
}

func TestCancelEndsEveryProcess(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	cmd := cordon.CommandContext(ctx, "sh", "-c", "trap '' TERM; sleep 3600 & echo; wait")
	stdout, writeEnd := startReady(t, cmd)
	cancel()
	if err := cmd.Wait(); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
	// The pipe ends only once no process holds it.
	must(t, writeEnd.Close())
	if rest, err := io.ReadAll(stdout); err != nil || len(rest) > 0 {
		t.Errorf("got %q, %v", rest, err)
	}
}

func TestExplain(t *testing.T) {
	home, workspace := enterProject(t)
	must(t, os.Mkdir(home+"/.ssh", 0o700))
	must(t, os.Symlink(home+"/.ssh", "link"))
	plan, err := cordon.NewPlan(cordon.Options{Net: "off"})
	must(t, err)
	if plan.Workspace != workspace || !slices.Contains(plan.Secrets, home+"/.ssh") {
		t.Errorf("the workspace is %s, and the secrets are %v", plan.Workspace, plan.Secrets)
	}
	for target, want := range map[string]cordon.Verdict{
		"new":             {Op: "write", Target: workspace + "/new", Allowed: true, Rule: "writable: " + workspace + " (workspace)"},
		"link/id":         {Op: "read", Target: home + "/.ssh/id", Rule: "secret: " + home + "/.ssh", Fix: "--read ~/.ssh"},
		"link/../.ssh/id": {Op: "read", Target: home + "/.ssh/id", Rule: "secret: " + home + "/.ssh", Fix: "--read ~/.ssh"},
		"example.com:443": {Op: "connect", Target: "example.com:443", Rule: "network off", Fix: "--net allowlist --allow-host example.com"},
	} {
		if got, err := plan.Explain(want.Op, target); err != nil || got != want {
			t.Errorf("%s: got %+v, %v, want %+v", target, got, err, want)
		}
	}
	if got, err := plan.Explain("delete", "new"); err == nil {
		t.Errorf("an unknown operation gave %+v", got)
	}
}

func TestExplainOffersAFixThatWorks(t *testing.T) {
	home, _ := enterProject(t)
	plan, err := cordon.NewPlan(cordon.Options{})
	must(t, err)
	for _, target := range []string{home + "/absent/file", ".envrc"} {
		refused, err := plan.Explain("write", target)
		must(t, err)
		path, creates := strings.CutPrefix(refused.Fix, "--create ")
		if !creates {
			t.Fatalf("the fix for the absent %s is %s", target, refused.Fix)
		}
		granted, err := cordon.NewPlan(cordon.Options{Create: []string{strings.Trim(path, "'")}})
		must(t, err)
		if got, err := granted.Explain("write", target); err != nil || !got.Allowed {
			t.Errorf("after %s: %+v, %v", refused.Fix, got, err)
		}
	}
}
