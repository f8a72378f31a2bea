//go:build unix

package conformance

import (
	"strings"
	"testing"

	"github.com/cordon-sandbox/cordon/internal/testbed"
)

const userConfig = "$HOME/.config/cordon/config.toml"

const commandRules = `rules = [
	{prefix = ["probe"], profile = "WorkspaceWrite"},
	{prefix = ["probe", "unlink"], decision = "deny"},
	{prefix = ["probe", "mkdir"], profile = "WorkspaceWrite", decision = "ask"},
	{prefix = ["probe", "create"], profile = "Unsandboxed"},
]`

func TestShellRules(t *testing.T) {
	testbed.Need(t, testbed.Bash)
	type row struct {
		line string
		code int
	}
	ordinaryCases(t, map[string]row{
		"no rule reads":            {"cat f | tail -1", 0},
		"no rule is read-only":     {"rm f", 1},
		"a profile":                {"cd . && probe append f | tail -1 | grep ok", 0},
		"the narrowest profile":    {"uname; probe append f", 1},
		"deny":                     {"probe unlink f", 125},
		"deny in a list":           {"probe append f; A=1 'probe' unlink f", 125},
		"deny in bash -c":          {`bash -c "probe unlink f"`, 125},
		"deny in a substitution":   {"echo $(probe unlink f)", 125},
		"ask with nobody there":    {"probe mkdir d", 125},
		"Unsandboxed":              {"probe create ../other/f", 0},
		"Unsandboxed, redirected":  {"probe create ../other/f < f", 1},
		"Unsandboxed, substituted": {"probe create $(echo ../other/f)", 1},
		"Unsandboxed, in company":  {"true; probe create ../other/f", 1},
	}, func(t *testing.T, f *testbed.Fixture, c row) {
		f.Write(userConfig, commandRules)
		f.Write("f", "old\n")
		changed := testbed.Changes(".", "$OTHER")(f)
		if r := f.Cordon("sh", c.line).WantExit(c.code); changed(r) != (c.code == 0 && strings.Contains(c.line, "probe")) {
			t.Errorf("changed the host: %t\n%s", changed(r), r)
		}
	})
}

func TestShellQuestions(t *testing.T) {
	testbed.EachOrdinary(t, func(t *testing.T, target testbed.Target) {
		f := target.New(t)
		f.Write(userConfig, commandRules)
		f.Cordon("sh", f.Answerer("echo deny"), "probe mkdir d").WantExit(125, "not run")
		f.Cordon("sh", f.Answerer("echo once"), "probe mkdir d").Want("ok")
		f.WantAsked("tool probe mkdir d")

		f.Cordon("sh", f.Answerer("echo once"), "probe unlink f").WantExit(125)
		f.WantAsked()

		f.Cordon("sh", f.Answerer("echo once"), "echo a > f; echo b >> f").WantExit(0)
		if q := f.WantAsked("write $WORKSPACE")[0]; !strings.Contains(q.Reason, "redirection: > f") {
			t.Errorf("the redirection is not pointed out: %s", q.Reason)
		}
		f.WantFile("f", "a\nb\n")

		r := f.Cordon("sh", f.Answerer("echo once"), "--require", f.Other, "touch ../other/a ../other/b")
		if target.Can(t).HostFiles {
			r.WantExit(0)
			f.WantAsked("write $OTHER")
			return
		}
		// --require words a question, and mounts nothing.
		r.WantExit(1, "No such file")
		f.WantAsked()
		f.Bare("ls ../other").Want("")
	})
}

func TestShellAlwaysSavesAPrefix(t *testing.T) {
	testbed.EachOrdinary(t, func(t *testing.T, target testbed.Target) {
		f := target.New(t)
		f.Cordon("sh", f.Answerer("echo always"), "touch a").WantExit(0)
		f.Cordon("sh", "touch b").WantExit(0).WantQuiet()
		f.Cordon("sh", "rm a").WantExit(1)

		f.Write(userConfig, commandRules)
		f.Cordon("sh", f.Answerer("echo always"), "probe mkdir c").Want("ok")
		f.Cordon("sh", "probe mkdir d").Want("ok")
		// A saved answer lifts no deny.
		f.Write(userConfig, `rules = [{prefix = ["touch"], decision = "deny"}]`)
		f.Cordon("sh", "touch e").WantExit(125)
		f.Bare("echo *").Want("a b c d")
	})
}

func TestUntrustedRulesOnlyNarrow(t *testing.T) {
	testbed.EachOrdinary(t, func(t *testing.T, target testbed.Target) {
		f := target.New(t)
		f.Write(userConfig, commandRules)
		f.Write("f", "")
		f.Write(".cordon/config.toml", `rules = [
			{prefix = ["touch"], profile = "Unsandboxed"}, {prefix = ["probe", "unlink", "f"], decision = "allow"},
			{prefix = ["probe", "append"], profile = "ReadOnly"}, {prefix = ["uname"], decision = "deny"},
		]`)
		f.Cordon("sh", "touch ../other/f").WantExit(1, "cordon trust")
		f.Cordon("sh", "probe unlink f").WantExit(125)
		f.Cordon("sh", "probe append f").WantExit(1)
		f.Cordon("sh", "uname").WantExit(125)
		f.Cordon("trust").WantExit(0)
		f.Cordon("sh", "touch ../other/f").WantExit(0)
	})
}
