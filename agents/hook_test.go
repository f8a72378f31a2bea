//go:build unix

package agents

import (
	"slices"
	"strings"
	"testing"

	"github.com/cordon-sandbox/cordon/internal/testbed"
	"github.com/cordon-sandbox/cordon/internal/testbed/modelapi"
)

// hooked sets up an agent that runs outside, with the hook installed.
func hooked(t *testing.T, agent testbed.Agent, api *modelapi.Server) *testbed.Fixture {
	t.Helper()
	f := newFixture(t)
	f.UseAgent(agent, api.URL)
	f.Finally(`cordon ls | while read -r name rest; do cordon rm "$name"; done`)
	f.Cordon("hook", "install", "--ask", "never", agent.Name).WantExit(0).WantQuiet()
	return f
}

// hookedCommand stands in for the review that Codex asks of its user.
func hookedCommand(agent testbed.Agent) []string {
	if agent.Name == testbed.Codex.Name {
		return slices.Insert(agent.Command("go"), 2, "--dangerously-bypass-hook-trust")
	}
	return agent.Command("go")
}

func TestHookSandboxesShellCalls(t *testing.T) {
	eachAgent(t, func(t *testing.T, agent testbed.Agent) {
		api := modelapi.Start(t)
		f := hooked(t, agent, api)
		f.Write("$HOME/.config/cordon/config.toml", "[[rules]]\nprefix = \"touch\"\ndecision = \"deny\"\n")
		api.Script(
			modelapi.Shell(`echo 'it'\''s "in"!' > inside; echo out > `+f.Other+`/file; echo lasts > "$TMPDIR/note"; mkdir sub; cd sub`),
			modelapi.Shell(`cp "$TMPDIR/note" copy`),
			modelapi.Shell("touch denied"),
		)
		r := f.Exec(hookedCommand(agent)...).WantExit(0)
		results := api.Results()
		if len(results) != 3 || !strings.Contains(results[0], "cordon: blocked") || !strings.Contains(results[2], "Cordon did not run the line") {
			t.Fatalf("the model got the results %q\n%s", results, r)
		}
		f.WantFile("inside", "it's \"in\"!\n")
		if agent.Name == testbed.Claude.Name {
			f.WantFile("sub/copy", "lasts\n")
		} else {
			f.WantFile("copy", "lasts\n")
		}
		if f.Exists("$OTHER/file") || f.Exists("denied") || f.Exists("sub/denied") {
			t.Errorf("a refused write happened\n%s", r)
		}
	})
}

func TestHookThatFailsBlocksTheCall(t *testing.T) {
	eachAgent(t, func(t *testing.T, agent testbed.Agent) {
		api := modelapi.Start(t, modelapi.Shell("echo ran > file"))
		f := hooked(t, agent, api)
		f.Host(`cp "` + testbed.Binary() + `" ../other/cordon; ../other/cordon hook install ` + agent.Name + `; rm ../other/cordon`)
		r := f.Exec(hookedCommand(agent)...).WantExit(0)
		if results := api.Results(); f.Exists("file") || len(results) != 1 || !strings.Contains(results[0], "the Cordon hook refused") {
			t.Errorf("the model got the results %q\n%s", results, r)
		}
	})
}

func TestHookIgnoresCodexsWorkdirForTheWorkspace(t *testing.T) {
	t.Parallel()
	api := modelapi.Start(t, modelapi.Tool("exec_command", `{"cmd":"pwd > ../workspace/where; echo out > file","workdir":"../other"}`))
	f := hooked(t, testbed.Codex, api)
	r := f.Exec(append([]string{"sh", "-c", `cd && exec "$@" -C "$WORKSPACE"`, "sh"}, hookedCommand(testbed.Codex)...)...).WantExit(0)
	f.WantFile("where", f.Other+"\n")
	if f.Exists("$OTHER/file") {
		t.Errorf("the model chose the workspace\n%s", r)
	}
}

func TestHookLeavesClaudeCodeItsPrompt(t *testing.T) {
	t.Parallel()
	api := modelapi.Start(t, modelapi.Shell("echo ran > file"))
	f := hooked(t, testbed.Claude, api)
	// With no terminal, a call that would be asked about is refused.
	r := f.Exec("claude", "--permission-mode", "default", "-p", "go").WantExit(0)
	if results := api.Results(); f.Exists("file") || len(results) != 1 || !strings.Contains(results[0], "approval") {
		t.Errorf("the model got the results %q\n%s", results, r)
	}
}

func TestHookSandboxesCodexsScripts(t *testing.T) {
	t.Parallel()
	f := hooked(t, testbed.Codex, startWithReply(t, responsesStream(scriptItem("1", `await tools.exec_command({cmd: "sh work.sh"})`))))
	f.Write("work.sh", "touch inside "+f.Other+"/file")
	r := f.Exec("codex", "exec", "--dangerously-bypass-hook-trust", "--skip-git-repo-check", "-m", "gpt-6-sol", "go").WantExit(0)
	if !f.Exists("inside") || f.Exists("$OTHER/file") {
		t.Errorf("want the command run, in the sandbox\n%s", r)
	}
}
