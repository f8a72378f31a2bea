package cordon_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"slices"
	"testing"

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
