//go:build unix

package conformance

import (
	"strings"
	"testing"

	"github.com/cordon-sandbox/cordon/internal/testbed"
)

func TestAFolderAboveTheWorkspaceChoosesNoHost(t *testing.T) {
	testbed.On(t, []string{"namespaces"}, func(t *testing.T, target testbed.Target) {
		f := target.New(t)
		files := map[string]string{
			".yarnrc":            `registry "https://yarn.test"`,
			".cargo/config.toml": "[registries.a]\nindex = \"sparse+https://cargo.test/\"",
		}
		hosts := func(folder string) string {
			for name, content := range files {
				f.Write(folder+"/"+name, content)
			}
			f.Mkdir("package")
			return f.Cordon(flags("run --dry-run -C package --allow-registry npm --allow-registry cargo")...).WantExit(0).Stdout
		}
		if plan := hosts("$WORKSPACE"); strings.Contains(plan, ".test") {
			t.Errorf("a project's file chose a host\n%s", plan)
		}
		if plan := hosts("$HOME"); !strings.Contains(plan, "yarn.test") || !strings.Contains(plan, "cargo.test") {
			t.Errorf("the user's own files chose none\n%s", plan)
		}
	})
}

func TestAFeedsAddressShowsOnlyWithItsRegistry(t *testing.T) {
	testbed.On(t, []string{"namespaces"}, func(t *testing.T, target testbed.Target) {
		f := target.New(t)
		f.Write("$HOME/.bundle/config", "---\nBUNDLE_MIRROR__ALL: \"https://gems.test/in-the-path/\"\n")
		const script = "grep -q in-the-path ~/.bundle/config && echo shown || echo hidden"
		f.Run(script).Want("hidden")
		f.Run(script, "--allow-registry", "rubygems").Want("shown")
	})
}
