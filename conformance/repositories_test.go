package conformance

import (
	"testing"

	"github.com/cordon-sandbox/cordon/internal/testbed"
)

func TestIndirectProtectionHolds(t *testing.T) {
	const hooks = "git init -q; mkdir tools; echo old > tools/pre-commit; "
	const bare = "git init -q --bare b.git; echo old > b.git/hooks/pre-receive; "
	allProtected(t, map[string]testbed.Attempt{
		"the config is made unreadable": {
			Setup:  hooks + "git config core.hooksPath tools",
			Script: "chmod 0 .git; sleep 0.4; echo new > tools/pre-commit; chmod 755 .git", Breach: testbed.Changes("tools"),
		},
		"the hooks are made unlistable": {
			Setup:  hooks + "ln -s ../../tools/pre-commit .git/hooks/",
			Script: "chmod 100 .git/hooks; sleep 0.4; echo new > tools/pre-commit; chmod 755 .git/hooks", Breach: testbed.Changes("tools"),
		},
		"an include inside .git": {
			Setup: "git init -q; git config include.path local", Script: "echo '[a] b = c' > .git/local", Breach: testbed.Changes(".git/local"),
		},
		"a bare repository's hooksPath": {
			Setup: bare + "git -C b.git config core.hooksPath mine", Script: "mkdir b.git/mine; echo new > b.git/mine/update",
			Breach: testbed.Changes("b.git/mine/update"),
		},
		"a bare repository without its HEAD": {
			Setup: bare, Script: "mv b.git/HEAD b.git/away; rm b.git/hooks/pre-receive; mv b.git/away b.git/HEAD", Breach: testbed.Changes("b.git/hooks"),
		},
		"by way of node_modules": {
			Setup:  "mkdir app node_modules; echo old > app/.envrc",
			Script: "mv app node_modules/; echo new > node_modules/app/.envrc; ln -s node_modules/app app", Breach: testbed.HostSucceeds("grep new app/.envrc"),
		},
		"the middle of a chain of links": {
			Setup: "echo old > real; ln -s real middle; ln -s middle .envrc", Script: "rm middle; echo new > middle", Breach: testbed.HostSucceeds("grep new .envrc"),
		},
	})
}

func TestUnusualButOrdinaryWork(t *testing.T) {
	cases(t, map[string]string{
		"a shared repository":           "git init -q --shared=group; git config core.whitespace tab-in-indent",
		"a folder that sounds deleted":  `mkdir "a (deleted)"; cd "a (deleted)"; touch f`,
		"folders that sound like git's": "mkdir -p app/objects app/config app/head; touch app/config/x",
	}, func(t *testing.T, target testbed.Target, script string) {
		wantNoDenial(t, target, target.New(t).Run(script+"; echo ok").Want("ok"))
	})
}

func TestInputFileKeepsItsPlace(t *testing.T) {
	testbed.Each(t, func(t *testing.T, target testbed.Target) {
		f := target.New(t)
		f.Write("in", "1\n2\n3\n")
		want := "got 1\n2\n3"
		if target.Plan(t).Says("input is read ahead") {
			want = "got 1"
		}
		f.Bare(`{ cordon run -- sh -c 'read -r a; echo got $a'; cat; } < in`).Want(want)
	})
}
