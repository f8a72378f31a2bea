package cordon_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/cordon-sandbox/cordon"
)

func ExampleSandbox() {
	first := cordon.Command("sh", "-c", "echo good > draft")
	first.Options.Name, first.Options.Keep = "example", true
	if err := first.Run(); err != nil {
		log.Fatal(err)
	}
	defer func() { _ = cordon.RemoveSandbox("example", true) }()

	sandbox, err := cordon.OpenSandbox("example")
	if err != nil {
		log.Panic(err)
	}
	if _, err := sandbox.Checkpoint("good"); err != nil {
		log.Panic(err)
	}
	if err := sandbox.Command(context.Background(), "rm", "draft").Run(); err != nil {
		log.Panic(err)
	}
	rewound, err := sandbox.Rewind("good")
	if err != nil {
		log.Panic(err)
	}
	fmt.Println(rewound.Changes)
	// Output: [{restore draft}]
}

func TestSandboxLifeCycle(t *testing.T) {
	home, _ := enterProject(t)
	must(t, os.Mkdir(home+"/data", 0o700))
	first := cordon.Command("sh", "-c", `echo kept > "$TMPDIR/f"`)
	first.Options.Name, first.Options.Keep = "box", true
	must(t, first.Run())
	t.Cleanup(func() { _ = cordon.RemoveSandbox("box", true) })
	wantStates := func(want ...string) {
		t.Helper()
		all, err := cordon.Sandboxes()
		must(t, err)
		if !slices.EqualFunc(all, want, func(info cordon.SandboxInfo, state string) bool { return info.State == state }) {
			t.Fatalf("got %+v, want the states %q", all, want)
		}
	}
	wantStates("running")

	sandbox, err := cordon.OpenSandbox("box")
	must(t, err)
	refused := sandbox.Command(t.Context(), "touch", "../data/f")
	if err := refused.Run(); cordon.ExitCode(err) != 1 || len(refused.Report().Denials) != 1 {
		t.Errorf("got %v and %+v, want one denial", err, refused.Report())
	}
	must(t, sandbox.Allow(cordon.Widening{Write: []string{home + "/data"}}))
	must(t, sandbox.Stop())
	wantStates("stopped")
	wantOutput(t, sandbox.Command(t.Context(), "sh", "-c", `touch ../data/f && cat "$TMPDIR/f"`), "kept\n")

	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	cancelled := sandbox.Command(ctx, "sleep", "600")
	must(t, cancelled.Start())
	cancel()
	if err := cancelled.Wait(); !errors.Is(err, context.Canceled) {
		t.Errorf("a cancelled command gives %v", err)
	}
	wantStates("running")

	must(t, cordon.RemoveSandbox("box", false))
	wantStates()
}

func TestShellLinesInASandbox(t *testing.T) {
	_, workspace := enterProject(t)
	options := cordon.Options{Name: "lines", Rules: []cordon.Rule{
		{Prefix: []string{"touch"}, Profile: "ReadOnly"}, {Prefix: []string{"rm"}, Decision: "deny"},
	}}
	sandbox, err := cordon.NewSandbox(t.Context(), "", options, nil)
	must(t, err)
	t.Cleanup(func() { _ = cordon.RemoveSandbox("lines", true) })
	if _, err := cordon.NewSandbox(t.Context(), "", options, nil); !errors.Is(err, cordon.ErrExists) {
		t.Errorf("a second sandbox of that name gives %v", err)
	}
	must(t, sandbox.Shell(t.Context(), "echo a > written").Run())
	if err := sandbox.Shell(t.Context(), "rm written").Run(); cordon.ExitCode(err) != cordon.ExitFailed {
		t.Errorf("a denied line gives %v", err)
	}
	readOnly := sandbox.Shell(t.Context(), "touch refused")
	if err := readOnly.Run(); cordon.ExitCode(err) != 1 || len(readOnly.Report().Denials) != 1 {
		t.Errorf("a read-only line gives %v and %+v", err, readOnly.Report())
	}
	approved := sandbox.Shell(t.Context(), "touch approved")
	approved.Approve = func(context.Context, cordon.Question) cordon.Answer { return cordon.Once }
	must(t, approved.Run())
	if names, _ := filepath.Glob(workspace + "/*"); !slices.Equal(names, []string{workspace + "/approved", workspace + "/written"}) {
		t.Errorf("the workspace holds %q", names)
	}
}

func TestAnIdleSandboxIsRemovedUnlessHeld(t *testing.T) {
	enterProject(t)
	sandbox, err := cordon.NewSandbox(t.Context(), "", cordon.Options{Name: "idle", IdleTimeout: 500 * time.Millisecond}, nil)
	must(t, err)
	t.Cleanup(func() { _ = cordon.RemoveSandbox("idle", true) })
	hold, err := sandbox.Hold()
	must(t, err)
	time.Sleep(1200 * time.Millisecond)
	must(t, sandbox.Command(t.Context(), "true").Run())
	must(t, hold.Close())
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(20 * time.Millisecond) {
		if all, err := cordon.Sandboxes(); err == nil && len(all) == 0 {
			return
		} else if time.Now().After(deadline) {
			t.Fatalf("got %+v and %v, want no sandbox", all, err)
		}
	}
}
