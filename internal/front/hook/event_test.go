package hook

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/tailscale/hujson"
	"mvdan.cc/sh/v3/syntax"
)

func agentNamed(t testing.TB, name string) Agent {
	t.Helper()
	agent, err := Find(name)
	if err != nil {
		t.Fatal(err)
	}
	return agent
}

func bashEvent(input string) []byte {
	return []byte(`{"session_id":"s","cwd":"/p","tool_name":"Bash","tool_input":` + input + "}")
}

func TestOtherArgumentsStayAsWritten(t *testing.T) {
	const before, after = `{ "timeout": 1e400, "Command": "x", "comm\u0061nd" : `, `, "description":"\u00e9 <\ud800> %s"}`
	call, err := agentNamed(t, "codex").Parse(bashEvent(before + `"ls -l"` + after))
	if err != nil {
		t.Fatal(err)
	}
	want := before + `"'/a b/cordon' hook run ` + call.Sandbox + ` 'ls -l'"` + after
	if got := call.Rewrite("/a b/cordon"); !strings.Contains(got, want) {
		t.Errorf("got %s, want it to hold %s", got, want)
	}
}

func TestOnlyClaudeCodesMainShellKeepsItsFolder(t *testing.T) {
	for text, want := range map[string]bool{
		string(bashEvent(`{"command":"x"}`)):                          true,
		string(bashEvent(`{"command":"x","run_in_background":true}`)): false,
		string(bashEvent(`{"command":"x"},"agent_id":"a"`)):           false,
	} {
		call, err := agentNamed(t, "claude").Parse([]byte(text))
		if err != nil || strings.Contains(call.Rewrite("/cordon"), KeepFolderFlag) != want {
			t.Errorf("%s: got %+v, %v", text, call, err)
		}
	}
}

// wordsOf parses an answer's command, which must be one call of literal words.
func wordsOf(t *testing.T, answer string) (words []string) {
	t.Helper()
	parsed, err := hujson.Parse([]byte(answer))
	if err != nil || !json.Valid([]byte(answer)) {
		t.Fatalf("%q is not JSON: %v", answer, err)
	}
	command := literal(parsed.Find("/hookSpecificOutput/updatedInput/command"))
	// The parser, unlike a shell, drops a carriage return before a line break.
	file, err := syntax.NewParser().Parse(strings.NewReader(strings.ReplaceAll(command, "\r", "R")), "")
	if err != nil || len(file.Stmts) != 1 || len(file.Stmts[0].Redirs) > 0 || file.Stmts[0].Background {
		t.Fatalf("%q is not one command: %v", command, err)
	}
	for _, word := range file.Stmts[0].Cmd.(*syntax.CallExpr).Args {
		var text strings.Builder
		for _, part := range word.Parts {
			switch p := part.(type) {
			case *syntax.SglQuoted:
				text.WriteString(p.Value)
			case *syntax.DblQuoted:
				text.WriteString(p.Parts[0].(*syntax.Lit).Value)
			case *syntax.Lit:
				text.WriteString(strings.ReplaceAll(p.Value, `\'`, "'"))
			default:
				t.Fatalf("%q holds a %T", command, part)
			}
		}
		words = append(words, text.String())
	}
	return words
}

func wantOneWord(t *testing.T, call *Call) {
	t.Helper()
	want := []string{"/cordon", "hook", "run", call.Sandbox, strings.ReplaceAll(call.Line, "\r", "R")}
	for _, name := range []string{"claude", "codex"} {
		call.agent = agentNamed(t, name)
		if got := wordsOf(t, call.Rewrite("/cordon")); !slices.Equal(got, want) {
			t.Errorf("%s: got %q, want %q", name, got, want)
		}
	}
}

func FuzzQuoting(f *testing.F) {
	for _, line := range []string{"", "ls", "'; touch x; '", "a\\\nb\r\n", "$(x) `y` ${z} \"!\" \\'", "--help", "# é\u2028\u2019", "~/* &"} {
		f.Add(line)
	}
	f.Fuzz(func(t *testing.T, line string) {
		call, err := agentNamed(t, "codex").Parse(bashEvent(`{"command":` + string(hujson.String(line)) + "}"))
		if (err != nil) != strings.Contains(line, "\x00") {
			t.Fatalf("%q: %v", line, err)
		}
		if err == nil {
			if utf8.ValidString(line) && call.Line != line {
				t.Errorf("got the line %q, want %q", call.Line, line)
			}
			wantOneWord(t, call)
		}
	})
}

func FuzzEvent(f *testing.F) {
	for _, input := range []string{`{"command":"ls","n":[1,{}]}`, `{"command":"a","command":"b"}`, `{"command":["ls"]}`, `null`, `{`} {
		f.Add(bashEvent(input))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		switch call, err := agentNamed(t, "codex").Parse(text); {
		case call != nil:
			wantOneWord(t, call)
		case err == nil:
			var e event
			if json.Unmarshal(text, &e) != nil || e.Tool == "Bash" {
				t.Errorf("%q passed untouched", text)
			}
		}
	})
}
