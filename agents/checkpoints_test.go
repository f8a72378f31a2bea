//go:build unix

package agents

import (
	"fmt"
	"strings"
	"testing"

	"github.com/cordon-sandbox/cordon/internal/testbed"
	"github.com/cordon-sandbox/cordon/internal/testbed/modelapi"
)

func TestCheckpointsAtATerminal(t *testing.T) {
	testbed.Need(t, testbed.Bash)
	eachAgent(t, func(t *testing.T, agent testbed.Agent) {
		const calls = 30
		var script []modelapi.Call
		var want strings.Builder
		for i := range calls {
			script = append(script, modelapi.Shell(fmt.Sprintf("echo %d | tee -a log", i)))
			fmt.Fprintln(&want, i)
		}
		f := newFixture(t)
		f.UseKey(agent, modelapi.Start(t, script...).URL)
		f.Finally("cordon rm --force work")

		// With job control, a job that stops gives the shell the status 148.
		shell := []string{"bash", "-mc", `"$@"; exit $?`, "bash"}
		r := f.StartTerminal(append(shell, agentRun(agent, "--checkpoints", "--name", "work")...)...).Wait().WantExit(0)
		f.WantFile("log", want.String())
		steps := testbed.Decode[[]struct{ Label string }](t, f.Cordon("checkpoints", "--json", "work").Stdout)
		if len(steps) != calls || !strings.Contains(r.Stdout, modelapi.FinalText) {
			t.Errorf("want the model's last words and %d checkpoints, got %d\n%s", calls, len(steps), r)
		}
	})
}
