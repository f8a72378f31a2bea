//go:build unix

package cli

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/cordon-sandbox/cordon/internal/ask/audit"
)

// auditOutput runs `cordon audit` and returns its stdout.
func auditOutput(t *testing.T, args ...string) (string, error) {
	t.Helper()
	file, err := os.Create(filepath.Join(t.TempDir(), "stdout"))
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	defer func(stdout *os.File) { os.Stdout = stdout }(os.Stdout)
	os.Stdout = file
	command := newAudit()
	command.SilenceErrors, command.SilenceUsage = true, true
	command.SetArgs(args)
	status := command.ExecuteContext(t.Context())
	out, err := os.ReadFile(file.Name())
	if err != nil {
		t.Fatal(err)
	}
	return string(out), status
}

func seedAudit(t *testing.T) string {
	t.Helper()
	t.Setenv("XDG_STATE_HOME", t.TempDir())
	folder := filepath.Join(os.Getenv("XDG_STATE_HOME"), "cordon", "audit")
	log, err := audit.Open(context.Background(), folder, nil)
	if err == nil {
		err = log.Append(
			audit.Record{Kind: audit.KindRun, Sandbox: "a", Command: []string{"echo", "x y"}},
			audit.Record{Kind: audit.KindDenial, Sandbox: "a", Op: "write", Target: "/\x1b[2J\n"},
			audit.Record{Kind: audit.KindExit, Sandbox: "b", ExitCode: new(0)})
	}
	if err != nil {
		t.Fatal(err)
	}
	return folder
}

func TestAuditList(t *testing.T) {
	seedAudit(t)
	for flags, want := range map[string]int{
		"": 3, "--sandbox a": 2, "--kind run,exit": 2, "--sandbox b --kind run": 0, "--since 7d": 3, "--until 2001-01-01": 0,
	} {
		out, err := auditOutput(t, strings.Fields("ls --json "+flags)...)
		var records []audit.Record
		if err := errors.Join(err, json.Unmarshal([]byte(out), &records)); err != nil || records == nil || len(records) != want {
			t.Errorf("%s: %v, want %d records in %s", flags, err, want, out)
		}
	}
	if out, _ := auditOutput(t, "ls"); !strings.Contains(out, `write /\x1b[2J\n`) || !strings.Contains(out, "echo 'x y'") {
		t.Errorf("got %q", out)
	}
	for _, line := range []string{"ls --kind nope", "ls --since soon", "ls --until -1h", "verfy"} {
		if _, err := auditOutput(t, strings.Fields(line)...); err == nil {
			t.Errorf("%s was accepted", line)
		}
	}
}

func TestAuditVerify(t *testing.T) {
	folder := seedAudit(t)
	expect := func(status error, text string, args ...string) string {
		t.Helper()
		out, err := auditOutput(t, append([]string{"verify"}, args...)...)
		if !errors.Is(err, status) || !strings.Contains(out, text) {
			t.Errorf("%q: got %v and %q, want %v and %q", args, err, out, status, text)
		}
		return out
	}
	_, head, _ := strings.Cut(expect(nil, "ok: 3 records"), "head: ")
	expect(nil, `"ok": true`, "--json", "--head", head)
	expect(exitStatus(1), "not in the chain", "--head", strings.Repeat("a", 64))
	expect(exitStatus(1), "64 hexadecimal", "--head", "")
	if err := os.Truncate(filepath.Join(folder, "00000001.jsonl"), 300); err != nil {
		t.Fatal(err)
	}
	expect(exitStatus(1), "00000001.jsonl line 2, seq 2")
	expect(exitStatus(1), `"line": 2`, "--json")
}

func TestAuditTimes(t *testing.T) {
	now := time.Date(2026, 3, 10, 12, 0, 0, 0, time.FixedZone("", 3600))
	for text, want := range map[string]string{
		"90m": "2026-03-10 09:30:00", "2d": "2026-03-08 11:00:00", "2026-03-01": "2026-03-01 22:59:59",
		"2026-03-01T09:30:00Z": "2026-03-01 09:30:00", "2026-03-01 09:30:00": "2026-03-01 08:30:00",
	} {
		if _, last, err := parseAuditTime("--until", text, now); err != nil || last.UTC().Format(time.DateTime) != want {
			t.Errorf("%s: got %v, %v, want %s", text, last, err, want)
		}
	}
}
