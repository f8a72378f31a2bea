package conformance

import (
	"crypto/sha256"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/cordon-sandbox/cordon/internal/testbed"
)

// capped starts a script in which each process has 3 seconds of CPU and 256 MiB of data.
const capped = "ulimit -t 3; ulimit -d 262144\n"

// plainFixture is for what no backend has a part in.
func plainFixture(t *testing.T) *testbed.Fixture {
	t.Parallel()
	return testbed.Target{User: testbed.Users()[0]}.New(t)
}

// numbered repeats format, with a number from 0 up for its one verb.
func numbered(format string, count int) string {
	var text strings.Builder
	for i := range count {
		fmt.Fprintf(&text, format, i)
	}
	return text.String()
}

const (
	dryRun    = "cordon run --dry-run -- true"
	geminiRun = "cordon run --gemini --dry-run -- true"
	agentRun  = "ANTHROPIC_API_KEY=dummy-key-0123456789 cordon agent run claude -- --version"
	ownKit    = "$HOME/.config/cordon/kits/claude.toml"
	// standInKit copies Claude Code's files, and runs a program that every machine has.
	standInKit = "program = 'true'\n[home]\nfolder = '.claude'\nsettings_file = 'settings.json'\nseed = ['skills']\n"
)

func TestInputPastALimitIsRefusedUnderACap(t *testing.T) {
	keys, brackets := numbered("k%x=1\n", 100_000), strings.Repeat("[", 1_000_000)
	hook := `{"hooks":[{"command":"cordon hook claude"}]}`
	for name, c := range map[string]struct{ file, content, script, want string }{
		"keys in a config": {
			".cordon/config.toml", keys, dryRun, "config.toml:20001: past the limit of 20000 keys",
		},
		"fewer keys in a config": {
			".cordon/config.toml", numbered("k%x=1\n", 20_000), dryRun, `:1: unknown key "k0"`,
		},
		"keys in a kit": {
			ownKit, keys, agentRun, "claude.toml is larger than the limit of 128 KiB",
		},
		"lines in a kit": {
			ownKit, strings.Repeat("\n", 127_000) + numbered("k%x=1\n", 500), agentRun, "more than 5000 lines",
		},
		"fewer keys in a kit": {
			ownKit, numbered("k%x=1\n", 501), agentRun, "claude.toml:501: past the limit of 500 keys",
		},
		"keys in Gemini's paths": {
			".gemini/sandboxing.toml", keys, geminiRun, "past the limit of 20000 keys",
		},
		"keys in cargo's config": {
			"$HOME/.cargo/config.toml", keys, "cordon run --allow-registry cargo -- true", "20000 keys",
		},
		"depth in Gemini's file": {
			".gemini/settings.json", brackets, geminiRun, "settings.json:1: past the limit of 100 levels",
		},
		"depth in agent settings": {
			"$HOME/.claude/settings.json", brackets, agentRun, "100 levels",
		},
		"depth in a seeded file": {
			"$HOME/.claude/skills/a.json", `{"a":` + brackets, agentRun, "a.json:1: past the limit",
		},
		"depth in a hook's file": {
			"$HOME/.claude/settings.json", brackets, "cordon hook install claude", "100 levels",
		},
		"patterns to ignore": {
			".geminiignore", numbered("%x\n", 150_000), geminiRun, ":4097: there are more than 4096",
		},
		"variables in a .env file": {
			".env", numbered("GOOGLE_CLOUD_%x=\n", 50_000), geminiRun, "more than 4096 variables",
		},
		"paths in Gemini's file": {
			"$HOME/.gemini/settings.json", `{"includeDirectories": [` + numbered(`"%x",`, 90_000) + "]}",
			geminiRun, "more than 4096",
		},
		"copies of the hook": {
			"$HOME/.claude/settings.json", `{"hooks":{"PreToolUse":[` + strings.Repeat(hook+",", 20_000) + hook + "]}}",
			"cordon hook install claude", "more than 32 copies",
		},
		"a FIFO for a hook's file": {
			"$HOME/.claude/other", "", `mkfifo ~/.claude/settings.json; timeout 20 cordon hook install claude`,
			"not a regular file",
		},
		"Seatbelt profiles to trust": {
			".gemini/sandbox-macos-a.sb", strings.Repeat(";", 1<<20),
			"for n in $(seq 300); do ln .gemini/sandbox-macos-a.sb .gemini/sandbox-macos-$n.sb; done; cordon trust",
			"more than 32",
		},
		"bad batch lines": {
			"jobs", strings.Repeat("x\n", 3_000_000), "cordon batch jobs", "jobs:20: the line is not JSON",
		},
		"batch jobs": {
			"jobs", strings.Repeat(`{"command":["true"]}`+"\n", 100_001) + "x", "cordon batch jobs",
			"more than 100000 jobs",
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := plainFixture(t)
			f.Write(ownKit, standInKit)
			f.Write(c.file, c.content)
			if r := f.Bare(capped+c.script).WantExit(125, c.want); len(r.Stderr) > 10_000 {
				t.Errorf("the message has %d bytes", len(r.Stderr))
			}
		})
	}
}

func TestInputWithinTheLimitsIsReadUnderACap(t *testing.T) {
	comments := strings.Repeat("#\n", 400_000)
	for name, c := range map[string]struct{ file, content, script string }{
		"rules below many lines": {
			".cordon/config.toml", comments + numbered("[[rules]]\nprefix='c%x'\ndecision='deny'\n", 4096), dryRun,
		},
		"unclosed references": {
			".gemini/settings.json", `{"sandbox":{"networkAccess":"` + strings.Repeat("${a:-$b", 100_000) + `"}}`,
			geminiRun,
		},
		"values in settings": {
			".gemini/settings.json", `{"a":[` + strings.Repeat("0,", 99_000) + "]}", geminiRun,
		},
		"deep values in settings": {
			"$HOME/.claude/settings.json",
			`{"a":` + strings.Repeat("[", 98) + strings.Repeat("0,", 490_000) + "0" + strings.Repeat("]", 98) + "}",
			agentRun,
		},
		"a large file to seed": {
			"$HOME/.claude/skills/a", "", "truncate -s 300M ~/.claude/skills/a; " + agentRun,
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := plainFixture(t)
			f.Write(ownKit, standInKit)
			f.Write(c.file, c.content)
			f.Bare(capped + c.script).WantExit(0)
		})
	}
}

func TestAHookRefusesAnEndlessEvent(t *testing.T) {
	plainFixture(t).Bare(capped+"yes | cordon hook claude").
		WantExit(2, "the hook's event is larger than the limit of 16 MiB")
}

func TestAnEmptyValueInARuleIsAnError(t *testing.T) {
	f := plainFixture(t)
	for _, key := range []string{"decision", "profile"} {
		f.Write("$HOME/.config/cordon/config.toml", "[[rules]]\nprefix = ['echo']\n"+key+" = ''\n")
		if f.Cordon("sh", "echo ran").WantExit(125, "config.toml:3: "+key+": the value is empty").Stdout != "" {
			t.Fatal("the command ran")
		}
	}
}

func TestThousandsOfSavedGrantsAllHold(t *testing.T) {
	const count = 20_000
	testbed.On(t, []string{"namespaces", "landlock"}, func(t *testing.T, target testbed.Target) {
		b := newBox(t, target)
		key := sha256.Sum256([]byte(b.Workspace))
		folder := b.Path(fmt.Sprintf("$HOME/.local/state/cordon/grants/%x", key[:12]))
		b.Host("umask 077; mkdir -p " + folder + `; cd "$OTHER"; mkdir 0 9999 19999 20000`)
		for i := range count {
			grant := fmt.Sprintf(`{"version":1,"id":"%010d","workspace":%q,"op":"write","target":"%s/%[1]d"}`,
				i, b.Workspace, b.Other)
			testbed.Check(t, os.WriteFile(fmt.Sprintf("%s/%010d.json", folder, i), []byte(grant), 0o644))
		}
		b.Bare(capped +
			`cordon run -- sh -c 'for n in 0 9999 20000 19999; do echo made > "$0/$n/file"; done' "$OTHER"`).
			WantExit(0)
		for _, name := range []string{"0", "9999", "19999"} {
			b.WantFile("$OTHER/"+name+"/file", "made\n")
		}
		if b.Exists("$OTHER/20000/file") {
			t.Error("a folder with no grant was written")
		}
	})
}

func TestALargeAuditLogIsListedInLittleMemory(t *testing.T) {
	f := plainFixture(t)
	hash := strings.Repeat("0", 64)
	record := `{"version":1,"seq":1%05d,"time":"2026-01-01T00:00:00Z","kind":"denial","target":"` +
		strings.Repeat("x", 4000) + `","prev":"` + hash + `","hash":"` + hash + `"}` + "\n"
	f.Host("umask 077; mkdir -p ~/.local/state/cordon/audit")
	f.Write("$HOME/.local/state/cordon/audit/00000001.jsonl", numbered(record, 12_000))
	f.Bare("ulimit -d 131072; cordon audit ls | grep -c denial; cordon audit ls --json | grep -c denial").
		Want("12000\n12000")
}

func TestMCPAnswersBadLinesAndCarriesOn(t *testing.T) {
	testbed.On(t, []string{"namespaces"}, func(t *testing.T, target testbed.Target) {
		f := target.New(t)
		server := f.Start("sh", "-c", capped+"exec cordon mcp")
		exchange := func(line, want string) {
			t.Helper()
			server.Send(line + "\n")
			server.Await(want)
		}
		call := func(id, tool, arguments string) string {
			return `{"jsonrpc":"2.0","id":` + id + `,"method":"tools/call","params":{"name":"` + tool +
				`","arguments":` + arguments + "}}"
		}
		exchange(`{"jsonrpc":"2.0","id":1,"method":"initialize","params":{"protocolVersion":"2025-06-18",`+
			`"capabilities":{},"clientInfo":{"name":"test","version":"1"}}}`+"\r\n", `"id":1,"result"`)
		server.Send(`{"jsonrpc":"2.0","method":"notifications/initialized"}` + "\n")
		f.Write("file", "before")
		exchange(call("2", "checkpoint", `{"label":"good"}`), `"id":2,"result"`)
		f.Write("file", "after")

		huge := `"` + strings.Repeat("x", 17<<20) + `"`
		exchange("not JSON", `"id":null,"error":{"code":-32700`)
		exchange(`{"jsonrpc":"2.0","id":3,"method":"ping"`, `"id":3,"error":{"code":-32700`)
		exchange(`{"id":4,"method":"ping"}`, `"id":4,"error":{"code":-32600`)
		exchange("[]", `"id":null,"error":{"code":-32600`)
		exchange("\ufeff"+`{"jsonrpc":"2.0","id":10,"method":"ping"}`, `"id":10,"result"`)
		exchange(`[7,{"jsonrpc":"2.0","id":5,"method":"ping"}]`, `{"jsonrpc":"2.0","id":5,"result":{}}]`)
		exchange(call("6", "grep", strings.Repeat("[", 5000)+strings.Repeat("]", 5000)), `"id":6,"error"`)
		exchange(call("7", "write_file", huge),
			`"id":7,"error":{"code":-32600,"message":"the message is larger than the limit of 16 MiB`)
		exchange(`{"method":"tools/call","params":`+huge+`,"jsonrpc":"2.0","id":"last"}`, `"id":"last","error"`)
		server.Send(`{"jsonrpc":"2.0","id":99,"result":{}}` + "\n" +
			`{"jsonrpc":"2.0","method":"tools/call"}` + "\n")

		exchange(call("8", "diff", `{"label":"good"}`), "-before")
		server.Wait().WantExit(0)
	})
}
