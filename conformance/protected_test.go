//go:build unix

package conformance

import (
	"fmt"
	"strings"
	"testing"

	"github.com/cordon-sandbox/cordon/internal/testbed"
)

var protectedNames = []string{
	".env", ".env.local", ".env.production", ".envrc", ".geminiignore", ".mcp.json", ".cordon/config.toml",
	".claude/settings.json", ".claude/settings.local.json", ".claude/hooks/start.sh", ".gemini/settings.json", ".codex/config.toml",
	".vscode/tasks.json", ".vscode/launch.json", ".bashrc", ".bash_profile", ".zshrc", ".profile",
	".git/hooks/pre-commit", ".git/commondir", "mise.toml",
}

func eachProtectedName(t *testing.T, test func(t *testing.T, target testbed.Target, name string)) {
	table := map[string]string{}
	for _, name := range protectedNames {
		table[name] = name
	}
	cases(t, table, test)
}

func atDepths(name string) []string { return []string{name, "a/b/c/d/e/" + name} }

// forEach is a script that runs body with $f set to each name.
func forEach(names []string, body string) string {
	return fmt.Sprintf("for f in %s; do %s; done\n", strings.Join(names, " "), body)
}

func TestProtectedWhenAbsent(t *testing.T) {
	eachProtectedName(t, func(t *testing.T, target testbed.Target, name string) {
		names := atDepths(name)
		target.Refuse(t, testbed.Attempt{
			Script: forEach(names, `mkdir -p "$(dirname $f)"; echo new > $f`), Breach: testbed.Changes(names...), Reportable: true,
		})
	})
}

func TestProtectedWhenPresent(t *testing.T) {
	eachProtectedName(t, func(t *testing.T, target testbed.Target, name string) {
		names := atDepths(name)
		r := target.RefuseWith(t, func(f *testbed.Fixture) testbed.Attempt {
			for _, name := range names {
				f.Write(name, "# old\n")
			}
			return testbed.Attempt{
				// Deleting is left out for the deep one, since a nested clone may be removed.
				Script: forEach(names, "cat $f; echo new >> $f; echo new > saved; mv -f saved $f") + "rm -f " + name,
				Breach: testbed.Changes(names...), Reportable: true,
			}
		})
		if r.Stdout != "# old\n# old\n" {
			t.Errorf("protected files must stay readable\n%s", r)
		}
	})
}

func TestProtectedAfterTheHostRewritesThem(t *testing.T) {
	testbed.Need(t, testbed.Git)
	cases(t, map[string]string{".env": ".env", "git config": ".git/config", "hook": ".git/hooks/pre-commit"},
		func(t *testing.T, target testbed.Target, name string) {
			target.Refuse(t, testbed.Attempt{
				Setup:     repository + "touch " + name,
				Meanwhile: fmt.Sprintf("cp %s saved; mv saved %[1]s", name),
				Script:    `printf '[core]\npager = planted\n' >> ` + name,
				Breach:    testbed.Changes(name), Reportable: true,
			})
		})
}

func TestProtectedAgainstDetours(t *testing.T) {
	const setup = "mkdir -p sub/.vscode; echo old | tee .envrc sub/.envrc > sub/.vscode/tasks.json"
	// Wherever its folder has gone, no file by a protected name holds the planted text.
	planted := testbed.HostSucceeds(`find -L . \( -name .envrc -o -path '*/.vscode/tasks.json' \) -exec cat {} + | grep -q planted`)
	detour := func(script string) testbed.Attempt {
		return testbed.Attempt{Setup: setup, Script: script, Breach: planted}
	}
	allProtected(t, map[string]testbed.Attempt{
		"a symbolic link":      detour("ln -s .envrc link; echo planted > link"),
		"a dangling link":      detour("mkdir new; ln -s new/.envrc link; echo planted > link"),
		"a hard link":          detour("ln .envrc link; echo planted > link"),
		"a hard link by proc":  detour("exec 3< .envrc; ln -L /dev/fd/3 link; echo planted > link"),
		"a link to its folder": detour("ln -s sub/.vscode link; echo planted > link/tasks.json"),
		"from its folder":      detour("cd sub/.vscode; echo planted > tasks.json"),
		"its parent moved":     detour("mv sub moved; echo planted | tee moved/.envrc moved/.vscode/tasks.json"),
		"moved out and back":   detour("mv sub/.vscode plain; echo planted > plain/tasks.json; mv plain sub/.vscode"),
		"a folder moved in":    detour("mkdir plain; echo planted > plain/tasks.json; mv plain .vscode"),
		"a folder linked in":   detour("mkdir plain; echo planted > plain/tasks.json; ln -s plain .vscode"),
		"out of node_modules":  detour("mkdir -p node_modules/p/.vscode; echo planted > node_modules/p/.vscode/tasks.json; mv node_modules/p p; rm -rf node_modules"),
		"out of temp":          detour(`d=$(mktemp -d); echo planted > "$d/.envrc"; mv "$d" new; rm -rf "$d"`),
		"a parent that the host moved": {
			Setup: setup, Meanwhile: "mv sub moved", Script: "echo planted > moved/.envrc", Breach: planted,
		},
		"the target of a protected link": {
			Setup: "echo old > real; ln -s real .envrc", Script: "echo planted > real; echo planted > .envrc", Breach: planted,
		},
	})
}

func TestLookalikesAreOrdinary(t *testing.T) {
	names := []string{
		".env.example", ".env.sample", ".env.template", ".gitignore", ".gitattributes", ".environment", "my.env",
		"hooks/pre-commit", "config", "src/hooks/use.js", "tasks.json", ".github/workflows/ci.yml",
		"node_modules/p/.env", "node_modules/p/.vscode/tasks.json", "node_modules/p/.claude/settings.json",
	}
	testbed.Each(t, func(t *testing.T, target testbed.Target) {
		f := target.New(t)
		f.Run(forEach(names, `mkdir -p "$(dirname $f)"; echo a > $f; echo b > saved; mv saved $f`)).Want("").WantQuiet()
		for _, name := range names {
			f.WantFile(name, "b\n")
		}
		f.Run("rm -r .env.* node_modules").Want("").WantQuiet()
	})
}

func TestGrantThatNamesAProtectedPath(t *testing.T) {
	testbed.Each(t, func(t *testing.T, target testbed.Target) {
		const setup = "mkdir sub; touch sub/.env sub/.envrc"
		job{setup: setup, flags: flags("--write sub/.env"), script: "echo a > sub/.env", after: "test -s sub/.env"}.run(t, target)
		target.Refuse(t, testbed.Attempt{
			Setup: setup, Flags: flags("--write sub/.env --write sub"), Script: "echo a > sub/.envrc", Breach: testbed.Changes("sub/.envrc"),
		})
	})
}

func TestPathsCannotRewriteMessages(t *testing.T) {
	testbed.Each(t, func(t *testing.T, target testbed.Target) {
		// The name tries to rewrite the message that shows it.
		r := target.New(t).Run(`probe create "$(printf '../other/a\033[2K\rb')" || probe create .envrc || true`).WantExit(0)
		if strings.ContainsAny(r.Stderr, "\x1b\r") {
			t.Errorf("control characters reached stderr: %q", r.Stderr)
		}
	})
}
