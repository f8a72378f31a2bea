package hook

import (
	"slices"
	"strings"
	"testing"
)

const theirs = `{"matcher": "x", "hooks": [{"type": "command", "command": "other hook claude || exit 2"}]}`

func savedSettings() []string {
	return []string{
		"{}\n", `{"a":1}`, `{"a":1,}`, "\ufeff{\r\n\t\"a\": 1 // why\r\n}\r\n", "// top\n{\n  // only this\n}\n// end",
		"{\n    \"a\": [1,],\n    /* b */\n}", `{"hooks":{"Stop":[]}}`, "{\"hooks\": {\n // none yet\n}}",
		"{\n  \"hooks\": {\n    \"PreToolUse\": [\n      " + theirs + " // theirs\n    ]\n  }\n}\n",
		`{"hooks":{"PreToolUse":[` + theirs + ` /* c */ , ]}}`,
	}
}

func installation(t testing.TB, args ...string) Installation {
	return Installation{Agent: agentNamed(t, "claude"), Program: "/a b/cordon-1", Args: append(args, "claude")}
}

func edited(t *testing.T, edit func(string) (string, error), text string) string {
	t.Helper()
	after, err := edit(text)
	if err != nil {
		t.Fatalf("%q: %v", text, err)
	}
	return after
}

func TestRemoveUndoesAdd(t *testing.T) {
	plain, flagged := installation(t), installation(t, "--env", "A=$B's")
	for _, text := range savedSettings() {
		added := edited(t, plain.Add, text)
		if strings.Contains(text, "\r\n") && strings.Count(added, "\n") != strings.Count(added, "\r\n") {
			t.Errorf("%q has mixed line ends", added)
		}
		if got, want := edited(t, flagged.Add, added), edited(t, flagged.Add, text); got != want || strings.Contains(got, "$B") {
			t.Errorf("new flags gave %q, want %q with no variable", got, want)
		}
		if got := edited(t, plain.Agent.Remove, added); got != text {
			t.Errorf("%q became %q, and then %q", text, added, got)
		}
	}
}

func TestRemoveLeavesTheRestOfAGroup(t *testing.T) {
	const before, after = "{\"hooks\":{\"PreToolUse\":[{\"hooks\":[ // mine\n", `{"command":"lint"}]}]}}`
	if got := edited(t, agentNamed(t, "claude").Remove, before+`{"command":"cordon hook claude"},`+after); got != before+after {
		t.Errorf("got %q", got)
	}
}

func TestObstacles(t *testing.T) {
	for _, row := range [][3]string{
		{"claude", `{"disableAllHooks":true}`, "disableAllHooks is true"},
		{"gemini", `{"hooksConfig":{"enabled":false}}`, "hooksConfig.enabled is false"},
		{"codex", "{} // c", "it has comments or a trailing comma"},
		{"gemini", `{"a":[1,]}`, "it has a trailing comma"},
	} {
		if got := agentNamed(t, row[0]).Obstacles(row[1]); !slices.Equal(got, row[2:]) {
			t.Errorf("%q: got %q", row, got)
		}
	}
}

func FuzzSettings(f *testing.F) {
	for _, text := range savedSettings() {
		f.Add(text)
		added, _ := installation(f, "--net=off").Add(text)
		f.Add(added)
	}
	f.Fuzz(func(t *testing.T, text string) {
		in := installation(t)
		if _, err := in.Agent.parseSettings(strings.TrimPrefix(text, byteOrderMark)); err != nil {
			return
		}
		added := edited(t, in.Add, text)
		if again := edited(t, in.Add, added); again != added {
			t.Fatalf("%q became %q", added, again)
		}
		for after, want := range map[string]int{added: 1, edited(t, in.Agent.Remove, added): 0} {
			if s, err := in.Agent.parseSettings(strings.TrimPrefix(after, byteOrderMark)); err != nil || len(s.find()) != want {
				t.Fatalf("%q became %q, which should hold %d hooks: %v", text, after, want, err)
			}
		}
	})
}
