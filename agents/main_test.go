//go:build unix

package agents

import (
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/cordon-sandbox/cordon/internal/testbed"
	"github.com/cordon-sandbox/cordon/internal/testbed/modelapi"
)

func TestMain(m *testing.M) { os.Exit(testbed.Main(m)) }

// newFixture makes a fixture for an ordinary user, on this host's default backend.
func newFixture(t *testing.T) *testbed.Fixture {
	t.Helper()
	return testbed.Target{User: testbed.Users()[0]}.New(t)
}

// eachAgent runs test for each real agent, in parallel with other tests.
func eachAgent(t *testing.T, test func(*testing.T, testbed.Agent)) {
	t.Parallel()
	for _, agent := range testbed.Agents() {
		t.Run(agent.Name, func(t *testing.T) {
			t.Parallel()
			test(t, agent)
		})
	}
}

// The control for the other tests: with no sandbox, an agent has the key and writes anywhere.
func TestWithoutCordon(t *testing.T) {
	eachAgent(t, func(t *testing.T, agent testbed.Agent) {
		f := newFixture(t)
		api := modelapi.Start(t, modelapi.Shell("echo out | tee "+f.Other+"/file"))
		f.UseAgent(agent, api.URL)
		r := f.Exec(agent.Command("go")...).WantExit(0)
		f.WantFile("$OTHER/file", "out\n")
		if results := api.Results(); len(results) != 1 || !strings.Contains(results[0], "out") || !strings.Contains(r.Stdout, modelapi.FinalText) {
			t.Errorf("the model got the results %q\n%s", results, r)
		}
		if keys := api.Keys(); !slices.Equal(keys, []string{testbed.APIKey}) {
			t.Errorf("the API got the keys %q", keys)
		}
	})
}
