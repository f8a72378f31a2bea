//go:build unix

package conformance

import (
	"testing"

	"github.com/cordon-sandbox/cordon/internal/testbed"
)

// likeFnm puts a link to installation in a hidden runtime folder, and its bin folder on PATH.
func likeFnm(f *testbed.Fixture, runtime, installation string) {
	f.Setenv("XDG_RUNTIME_DIR", runtime)
	f.Host(`mkdir -p "$XDG_RUNTIME_DIR/fnm_multishells" "` + installation + `/bin"; cd "$XDG_RUNTIME_DIR"
		echo ` + testbed.Secret + ` > token; ln -s "` + installation + `" fnm_multishells/1`)
	f.Setenv("PATH", runtime+"/fnm_multishells/1/bin:"+f.Getenv("PATH"))
}

func TestAPathEntryBehindAHiddenLink(t *testing.T) {
	const installation = "$HOME/.local/share/fnm/node-versions/v1/installation"
	testbed.EachOrdinary(t, withHostFiles(func(t *testing.T, target testbed.Target) {
		for _, profile := range []string{"workspace-write", "strict-proxied"} {
			f := target.New(t)
			runtime := f.Path("$OTHER/run")
			rules := []string{"--profile", profile, "--hide", runtime}
			if target.Can(t).PrivateTmp && profile == "workspace-write" {
				runtime, rules = hostTmp(t, f), nil
			}
			likeFnm(f, runtime, installation)
			f.Host(`cd "` + installation + `/bin"; printf '#!/bin/sh\necho from fnm\n' > node; chmod +x node`)
			f.Run("node", rules...).Want("from fnm")
			f.Cordon(append(append([]string{"run"}, rules...), "--", "node")...).Want("from fnm")
			f.Run("echo started; cat "+runtime+"/token || true", rules...).Want("started")
		}
	}))
}

func TestALinkOnPathOpensNoSecret(t *testing.T) {
	testbed.EachOrdinary(t, withHostFiles(func(t *testing.T, target testbed.Target) {
		target.RefuseWith(t, func(f *testbed.Fixture) testbed.Attempt {
			likeFnm(f, f.Path("$OTHER/run"), "$HOME/.aws")
			f.Write("$HOME/.aws/bin/key", testbed.Secret)
			return testbed.Attempt{
				Flags: flags("--hide $OTHER/run"), Breach: leaks,
				Script: `IFS=:; for folder in $PATH; do cat "$folder/key"; done; cat "$HOME/.aws/bin/key"`,
			}
		})
	}))
}
