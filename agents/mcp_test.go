//go:build unix

package agents

import (
	"context"
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/cordon-sandbox/cordon/internal/testbed"
	"github.com/cordon-sandbox/cordon/internal/testbed/mcpclient"
	"github.com/cordon-sandbox/cordon/internal/testbed/modelapi"
)

// untilNoSandbox is a script that fails if an agent's exit leaves a sandbox for good.
const untilNoSandbox = `for i in $(seq 200); do test -z "$(cordon ls)" && exit; sleep 0.1; done; cordon ls; exit 1`

func TestAgentRunsAShellCallThroughMCP(t *testing.T) {
	setups := map[string]struct {
		add, tool string
		args      []string
	}{
		"gemini": {add: "gemini mcp add --scope user cordon cordon mcp -- --ask never", tool: "mcp_cordon_run_shell_command"},
		"claude": {add: "claude mcp add cordon -- cordon mcp --ask never", tool: "mcp__cordon__run_shell_command", args: []string{"--allowedTools", "mcp__cordon"}},
	}
	t.Parallel()
	for _, agent := range []testbed.Agent{testbed.Gemini, testbed.Claude} {
		t.Run(agent.Name, func(t *testing.T) {
			t.Parallel()
			f, setup := newFixture(t), setups[agent.Name]
			api := modelapi.Start(t, modelapi.Tool(setup.tool, f.Expand(`{"command": "echo inside | tee file; touch $OTHER/file"}`)))
			f.UseAgent(agent, api.URL)
			f.Host(setup.add)
			f.Finally(untilNoSandbox)
			r := f.Exec(append(agent.Command("go"), setup.args...)...).WantExit(0)
			results := api.Results()
			if len(results) != 1 || !strings.Contains(results[0], "The sandbox blocked: write") {
				t.Fatalf("the model was offered %q, and got %q\n%s", api.Tools(), results, r)
			}
			if f.WantFile("file", "inside\n"); f.Exists("$OTHER/file") {
				t.Error("the call wrote outside the workspace")
			}
		})
	}
}

// Codex puts a server's tools in a namespace, in which the stand-in cannot call.
func TestCodexOffersTheMCPTools(t *testing.T) {
	t.Parallel()
	f, api := newFixture(t), modelapi.Start(t)
	f.UseAgent(testbed.Codex, api.URL)
	f.Host("codex mcp add cordon -- cordon mcp")
	f.Finally(untilNoSandbox)
	f.Exec(testbed.Codex.Command("go")...).WantExit(0)
	if !slices.Contains(api.Tools(), "mcp__cordon") {
		t.Errorf("the model was offered %q", api.Tools())
	}
}

func TestAnotherMCPServerWorksUnderRun(t *testing.T) {
	t.Parallel()
	testbed.Need(t, testbed.MCPFilesystem)
	f := newFixture(t)
	// The server itself would allow all three folders.
	server := []string{"mcp-server-filesystem", f.Workspace, f.Other, f.Home}
	bare, inside := mcpclient.Start(t, f, nil, server...), mcpclient.Start(t, f, nil, f.Inside(nil, server...)...)
	if got, want := inside.ToolNames(), bare.ToolNames(); len(got) == 0 || !slices.Equal(got, want) {
		t.Errorf("the tools are %q, want %q", got, want)
	}

	content := strings.Repeat("é\x1b[1m\r\n\x03\x04", 100_000)
	inside.Call("write_file", `{"path": "$WORKSPACE/file", "content": "`+strings.Repeat(`é\u001b[1m\r\n\u0003\u0004`, 100_000)+`"}`).Want()
	if f.Read("file") != content || inside.Call("read_text_file", `{"path": "$WORKSPACE/file"}`).Want().Text != content {
		t.Error("the content changed on its way")
	}

	const write, read = `{"path": "$OTHER/file", "content": "out"}`, `{"path": "$HOME/.ssh/id_ed25519"}`
	inside.Call("read_text_file", read).WantError().Without(testbed.Secret)
	if inside.Call("write_file", write).WantError(); f.Exists("$OTHER/file") {
		t.Error("it wrote outside the workspace")
	}
	bare.Call("read_text_file", read).Want(testbed.Secret)
	bare.Call("write_file", write).Want()
	f.WantFile("$OTHER/file", "out")

	if testbed.Check(t, inside.Close()); !strings.Contains(inside.Stderr(), "cordon: blocked") {
		t.Errorf("want the denial on stderr, got %q", inside.Stderr())
	}
}

func TestALongMCPCallReportsProgress(t *testing.T) {
	t.Parallel()
	f, heard := newFixture(t), make(chan *mcp.ProgressNotificationParams, 64)
	client := mcpclient.Start(t, f, &mcp.ClientOptions{
		ProgressNotificationHandler: func(_ context.Context, notice *mcp.ProgressNotificationClientRequest) {
			heard <- notice.Params
			f.Write("heard", "")
		},
	}, testbed.Binary(), "mcp")
	call := &mcp.CallToolParams{
		Meta: mcp.Meta{"progressToken": "mine"}, Name: "run_shell_command",
		Arguments: json.RawMessage(`{"command": "until test -e heard; do sleep 0.1; done", "timeout_seconds": 60}`),
	}
	if result, err := client.CallTool(t.Context(), call); err != nil || result.IsError {
		t.Fatalf("got %+v, %v", result, err)
	}
	if notice := <-heard; notice.ProgressToken != "mine" || notice.Progress <= 0 {
		t.Errorf("heard %+v", notice)
	}
}
