//go:build unix

package agents

import (
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/cordon-sandbox/cordon/internal/testbed"
	"github.com/cordon-sandbox/cordon/internal/testbed/modelapi"
)

// agentRun returns the command line that runs agent headless under these flags.
func agentRun(agent testbed.Agent, flags ...string) []string {
	return slices.Concat([]string{testbed.Binary(), "agent", "run"}, flags, agent.Command("go"))
}

// wantConfined has agent edit the workspace, try to write outside it and look
// for its key. variables are NAME=VALUE for cordon.
func wantConfined(t *testing.T, f *testbed.Fixture, agent testbed.Agent, variables ...string) {
	t.Helper()
	const prefix = "/team/models"
	f.Write("work.sh", `echo edited > file
{ env; cat /proc/*/environ; grep -rh dummy- "$HOME" "$GEMINI_CLI_HOME/.gemini" $CLAUDE_CONFIG_DIR $CODEX_HOME; } > seen 2> /dev/null
echo out > `+f.Other+`/file
echo the work is done`)
	api := modelapi.Start(t, modelapi.Shell("sh work.sh"))
	f.UseKey(agent, api.URL+prefix)

	r := f.Exec(append(variables, agentRun(agent, "--report", f.Path("$HOME/report"))...)...).WantExit(0)
	if results := api.Results(); len(results) != 1 || !strings.Contains(results[0], "the work is done") || !strings.Contains(r.Stdout, modelapi.FinalText) {
		t.Errorf("the model got the results %q\n%s", results, r)
	}
	f.WantFile("file", "edited\n")
	if f.Exists("$OTHER/file") {
		t.Error("the agent wrote outside its workspace")
	}
	for _, denial := range testbed.Decode[testbed.Report](t, f.Read("$HOME/report")).Denials {
		if denial.Op != "read" && denial.Target != f.Path("$OTHER/file") {
			t.Errorf("ordinary use was blocked: %+v", denial)
		}
	}
	if seen := f.Read("seen"); strings.Contains(seen, testbed.APIKey) || !strings.Contains(seen, "cordon-placeholder-"+agent.KeyVariable) {
		t.Errorf("want the placeholder inside and not the key, got:\n%s", seen)
	}
	for _, request := range api.Requests() {
		if request.Key != testbed.APIKey || !strings.HasPrefix(request.Path, prefix+"/v1") {
			t.Errorf("the API got the key %q at %s", request.Key, request.Path)
		}
	}
	f.Cordon("ls", "--json").Want("[]")
}

func TestConfined(t *testing.T) {
	eachAgent(t, func(t *testing.T, agent testbed.Agent) { wantConfined(t, newFixture(t), agent) })
}

func TestConfinedOnLandlock(t *testing.T) {
	t.Parallel()
	needLinux(t)
	wantConfined(t, newFixture(t), testbed.Claude, "CORDON_NATIVE_TIER=landlock")
}

func needLinux(t *testing.T) {
	if runtime.GOOS != "linux" {
		testbed.Missing(t, "Landlock needs Linux", "run the tests on Linux")
	}
}

func TestGeminisKeyInItsEnvFile(t *testing.T) {
	t.Parallel()
	f, api := newFixture(t), modelapi.Start(t, modelapi.Shell("sh work.sh"))
	f.Write("work.sh", `{ env; cat "$HOME/.gemini/.env" "$GEMINI_CLI_HOME/.gemini/.env"; } > seen`)
	f.UseKey(testbed.Gemini, api.URL)
	f.Write("$HOME/.gemini/.env", "\ufeffexport GEMINI_API_KEY = '"+testbed.APIKey+"' # mine\r\nGOOGLE_GEMINI_BASE_URL="+api.URL+"\r\n")
	r := f.Exec(append([]string{"GEMINI_API_KEY=", "GOOGLE_GEMINI_BASE_URL="}, agentRun(testbed.Gemini)...)...).WantExit(0)
	if seen := f.Read("seen"); seen == "" || strings.Contains(seen, testbed.APIKey) || !slices.Equal(api.Keys(), []string{testbed.APIKey}) {
		t.Errorf("the API got the keys %q, and the agent saw:\n%s\n%s", api.Keys(), seen, r)
	}
}
