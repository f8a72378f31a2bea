package conformance

import "testing"

// Each script runs while flock(1) holds a lock, as a suspended cordon would.
func TestAWaitForSharedStateIsSaidAndObeysTheTimeout(t *testing.T) {
	for name, c := range map[string]struct{ held, script, waitsFor string }{
		"the audit log": {"audit/head", "cordon run --timeout 1500ms -- touch ran", "writing the audit log"},
		"a private home": {
			"agents/claude", "cordon agent run --timeout 1500ms claude -- ran", "filling the private home of claude",
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := plainFixture(t)
			f.Write(ownKit, "program = 'touch'\n")
			f.Host("cordon agent run claude -- first")
			r := f.Bare(`flock -o "$HOME/.local/state/cordon/` + c.held + `" timeout 20 ` + c.script)
			r.WantExit(124, "waiting for another cordon that is "+c.waitsFor, "timed out after 1.5s")
			if f.Exists("ran") {
				t.Error("the command ran")
			}
		})
	}
}
