package shellrules

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"unicode"
)

// However a command is nested, its decision stays and its profile never widens.
func TestNestingNeverLoosens(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	commands := []string{"git push", "git status", "npm publish", "docker ps", "lint", "make"}
	plain := []string{"( %s )", "{ %s; }", "ls | { %s; }", "echo $( %s )", "cat <( %s )", "f() { %s; }", "while true; do %s; done", "docker ps; %s"}
	quoting := []string{"bash -c %s", "eval %s", "sudo -u x env A=1 sh -lc %s", "sh <<< %s", "xargs timeout 5 sh -c %s", `find . -exec sh -c %s \;`}
	for range 2000 {
		line := commands[random.IntN(len(commands))]
		want := judge(t, line, ReadOnly)
		for range 1 + random.IntN(5) {
			if random.IntN(2) == 0 {
				line = fmt.Sprintf(plain[random.IntN(len(plain))], line)
			} else {
				line = fmt.Sprintf(quoting[random.IntN(len(quoting))], "'"+strings.ReplaceAll(line, "'", `'\''`)+"'")
			}
		}
		if got := judge(t, line, ReadOnly); got.Decision != want.Decision || narrower(got.Profile, want.Profile) != got.Profile {
			t.Fatalf("%q: got %+v, but alone %+v", line, got, want)
		}
	}
}

func FuzzJudge(f *testing.F) {
	for _, line := range []string{"docker ps", `env -S 'a b' $'\x41' {a,b} ~/* >x`, "sh <<E\n`a` ${b:=c}\nE", "xargs -I% find -exec % # \\\na", "export a[1]=$((b=2))"} {
		f.Add(line)
	}
	f.Fuzz(func(t *testing.T, line string) {
		j, err := Judge(line, testRules(), ReadOnly)
		if err != nil {
			return
		}
		if j.Profile == "" || j.Reason == "" || strings.ContainsFunc(j.Reason, unicode.IsControl) ||
			(j.Decision == Allow) != (j.Deciding == nil) || j.Profile == Unsandboxed && j.Redirections != nil {
			t.Errorf("inconsistent: %+v", j)
		}
		if j, err := Judge(line, nil, ReadOnly); err != nil || j.Profile != ReadOnly || j.Decision != Allow {
			t.Errorf("with no rules: %+v, %v", j, err)
		}
		if j, err := Judge("git push\n"+line, testRules(), ReadOnly); err == nil && j.Decision != Deny {
			t.Errorf("after a denied command: %+v", j)
		}
	})
}
