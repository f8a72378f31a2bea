//go:build unix

package conformance

import (
	"encoding/json"
	"testing"

	"github.com/cordon-sandbox/cordon/internal/testbed"
)

// The rest of the suite trusts the plan, so a misspelt key must not read as false.
func TestPlanDeclaresEveryCapability(t *testing.T) {
	testbed.Everywhere(t, func(t *testing.T, target testbed.Target) {
		r := target.New(t).Cordon("run", "--dry-run", "--json", "--", "true")
		var raw struct{ Capabilities map[string]bool }
		testbed.Check(t, json.Unmarshal([]byte(r.Stdout), &raw))
		plan := r.Plan()
		if plan.Backend == "" {
			t.Errorf("no backend is named\n%s", r)
		}
		for _, name := range flags("process_isolation private_tmp private_network hide_in_workspace remap_mounts nested_sandboxes watch") {
			switch has, declared := raw.Capabilities[name]; {
			case !declared:
				t.Errorf("%s is not declared", name)
			case !has && plan.Tier == "namespaces":
				t.Errorf("the namespaces tier lacks %s", name)
			case !has && len(plan.Notes) == 0:
				t.Errorf("%s is lacking, and no note says what differs", name)
			}
		}
	})
}

func TestDryRunRunsNothing(t *testing.T) {
	testbed.Each(t, func(t *testing.T, target testbed.Target) {
		f := target.New(t)
		before := f.Snapshot(".")
		f.Cordon("run", "--dry-run", "--", "touch", "made").WantExit(0)
		f.WantSame(".", before)
	})
}
