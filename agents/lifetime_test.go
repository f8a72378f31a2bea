//go:build unix

package agents

import (
	"slices"
	"strings"
	"testing"

	"github.com/cordon-sandbox/cordon/internal/testbed"
	"github.com/cordon-sandbox/cordon/internal/testbed/modelapi"
)

func TestStagedRun(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.UseKey(testbed.Claude, modelapi.Start(t, modelapi.Shell("echo edited > file")).URL)
	if r := f.Exec(agentRun(testbed.Claude, "--stage", "--name", "work")...).WantExit(0); f.Exists("file") {
		t.Fatalf("the change was not held back\n%s", r)
	}
	if r := f.Cordon("diff", "work").WantExit(0); !strings.Contains(r.Stdout, "+edited") {
		t.Errorf("the diff lacks the change\n%s", r)
	}
	f.Cordon("apply", "work").WantExit(0)
	f.WantFile("file", "edited\n")
}

func TestKeptRunAndThenResume(t *testing.T) {
	resume := map[string][]string{"gemini": {"--resume", "latest"}, "claude": {"--continue"}, "codex": {"resume", "--last"}}
	eachAgent(t, func(t *testing.T, agent testbed.Agent) {
		f := newFixture(t)
		f.Write("work.sh", `echo lasts > "$TMPDIR/note"; echo the first run`)
		api := modelapi.Start(t, modelapi.Shell("sh work.sh"))
		f.UseKey(agent, api.URL)
		f.Finally("cordon rm --force work")
		f.Exec(agentRun(agent, "--keep", "--name", "work")...).WantExit(0)
		f.Cordon("exec", "work", "--", "sh", "-c", `cat "$TMPDIR/note"; echo $`+agent.KeyVariable).Want("lasts\ncordon-placeholder-" + agent.KeyVariable)

		again, before := agentRun(agent), len(api.Requests())
		at := len(again) - 1
		if again[at-1] == "-p" {
			at--
		}
		r := f.Exec(slices.Insert(again, at, resume[agent.Name]...)...).WantExit(0)
		if results := api.Results(); len(api.Requests()) == before || len(results) != 1 || !strings.Contains(results[0], "the first run") {
			t.Errorf("the second run sent the results %q\n%s", results, r)
		}
	})
}

func TestGeminiWithItsSandboxOff(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	api := modelapi.Start(t, modelapi.Shell("echo out | tee "+f.Other+"/file"))
	f.UseAgent(testbed.Gemini, api.URL)
	// Not --yolo, which would keep the sandbox on.
	f.Exec("GEMINI_SANDBOX=0", testbed.Binary(), "agent", "run", "gemini", "--allowed-tools", "run_shell_command", "-m", "gemini-2.5-flash", "-p", "go").WantExit(0, "NO SANDBOX")
	f.WantFile("$OTHER/file", "out\n")
}
