package shellrules

import (
	"errors"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/cordon-sandbox/cordon/internal/base/hint"
)

func rule(prefix string, p Profile, d Decision) Rule { return Rule{strings.Fields(prefix), p, d} }

func testRules() []Rule {
	return []Rule{
		rule("git", WorkspaceWrite, ""),
		rule("git push", "", Deny),
		rule("git push --dry-run", ReadOnly, Allow),
		rule("git -C sub", WorkspaceWrite, Allow),
		rule("npm", WorkspaceWrite, Deny),
		rule("npm", WorkspaceWrite, Allow),
		rule("npm publish", WorkspaceWrite, Ask),
		rule("rm -rf", "", Ask),
		rule("docker", Unsandboxed, ""),
		rule("lint", ReadOnly, ""),
	}
}

func judge(t *testing.T, line string, fallback Profile) Judgement {
	t.Helper()
	j, err := Judge(line, testRules(), fallback)
	if err != nil {
		t.Fatalf("%q: %v", line, err)
	}
	return j
}

func TestDecision(t *testing.T) {
	for want, lines := range map[Decision][]string{
		Deny: {
			`git push`, `"g"it pu\sh`, `$'\x67it' $'pu\163h\0x'`, `$'\x{67}it' $'\u0070ush'`, "git pu\\\nsh", `A=1 git push`,
			`/usr/bin/git push`, `~/bin/git push`, `git -C x push`, `git -C sub push`, `git -c a=b --bare push`, `git push $x`,
			`bash -c 'git push'`, `sh -lc "git push"`, `bash -o pipefail -c -- 'git push'`, `bash -c "git push $x"`,
			`eval git push`, `env -i -u X A=1 git push`, `env -S 'git -C x' push`, `command git push`, `exec -a x git push`,
			`nice -n5 nohup git push`, `time git push`, `\time -f x git push`, `timeout --sig KILL 5 git push`,
			`xargs -n 1 git push`, `sudo -Eu me git push`, `find . -exec ls {} + -exec git push \;`, `./env git push`,
			`ls | git push`, `ls && (git push) &`, `f() { git push; }`, `for x in a; do git push; done`, `watch 'git push'`,
			"sh <<E\ngit push\nE", "sudo bash <<-'E'\n\tgit push\n\tE", `bash <<< 'git push'`, "cat <<E\n$(git push)\nE",
			`echo $(git push)`, "echo \"`git push`\"", `cat <(git push)`, `echo ${x:-$(git push)}`, `trap 'git push' EXIT`,
			"docker ps\r#; git push", "docker ps # x\\\ngit push", `npm publish; git push`, `time -p -- git push`,
		},
		Ask: {
			`npm publish`, `rm x -rf`, `git $x`, `git "$x"`, `git pu*`, `git {push,x}`, `git p[u]sh`, `$x`, `"$x" push`,
			`git -C $x status`, `git "$x" push`, `eval "$x"`, `sh -c "$x"`, `cat x | sh`, `xargs git`, `xargs -I% git %`,
			`source <(cat x)`, `timeout $x ls`, `find . $x`, `echo ${x@P}`, `test -v 'a[$(x)]'`, `f() { git "$@"; }`,
			"cat <<E\nE\\\n\ngit push\nE", "cat <<E\n\\\nE\ngit push\nE", `echo "${x:-'$(git push)'}"`, "docker \"$\\\n(git push)\"",
		},
		Allow: {
			``, `# git push`, `echo git push`, `git commit -m push`, `git add $x`, `git push --dry-run`, `npm test`,
			`command -v git push`, "cat <<'E'\n$(git push)\nE", `git ./*.go`, `rm *.o`, `find . -exec rm {} +`,
			`git -C "$x" status`, `[ -f x ]`, `bash build.sh`, `~/bin/tool`, `find "$d" -name x`, `git --no-pager log "$x"`,
		},
	} {
		for _, line := range lines {
			if j := judge(t, line, ReadOnly); j.Decision != want {
				t.Errorf("%q: got %s (%s), want %s", line, j.Decision, j.Reason, want)
			}
		}
	}
}

func TestProfile(t *testing.T) {
	for want, lines := range map[Profile][]string{
		Unsandboxed: {`docker ps`, `docker ps --format '{{.ID}} $x' && "docker" info | docker load`},
		WorkspaceWrite: {
			`npm test`, `cd x && npm test 2>&1 | sort | tail -5`, `CI=1 npm test`, `export CI=1; npm test`, `git status; docker ps`,
			`/bin/bash -lc 'npm test'`, `timeout 5 npm test`, `docker ps | tail`, `docker ps > x`, `docker ps 2>&1`, `docker $(pwd)`,
			`docker rm *.x`, `docker cp ~/x y`, `A=1 docker ps`, `env docker ps`, `time docker ps`, `sh -c 'docker ps'`,
			`docker() { docker ps; }`, `docker ps; [[ -f x ]]`,
		},
		ReadOnly: {
			``, `make`, `echo x > y`, `npm test; make`, `npm test; lint`, `./npm test`, `/usr/bin/docker ps`, `npm test | ./tail`,
			`./env npm test`, `PATH=. npm test`, `export PATH=.; npm test`, `env LD_PRELOAD=x docker ps`, `npm test $(make)`,
			`for PATH in .; do npm test; done`, `read PATH; npm test`, `declare -n p=PATH; npm test`, `export "$x"; npm test`,
			`npm test | sort -o x`, `npm test | uniq - x`, `npm test | tee x`, `npm test; find . -delete`, `git push --dry-run`,
			"docker \"$\\\n(make)\"",
		},
	} {
		for _, line := range lines {
			if j := judge(t, line, ReadOnly); j.Profile != want {
				t.Errorf("%q: got %s (%s), want %s", line, j.Profile, j.Reason, want)
			}
		}
	}
}

func TestFallback(t *testing.T) {
	for _, c := range []struct {
		line           string
		fallback, want Profile
	}{
		{"make", "", ReadOnly},
		{"make", Unsandboxed, WorkspaceWrite},
		{"ls | tail", WorkspaceWrite, WorkspaceWrite},
		{"./lint", WorkspaceWrite, ReadOnly},
		{"PATH=. lint", WorkspaceWrite, ReadOnly},
		{"$CC x.c", WorkspaceWrite, WorkspaceWrite},
	} {
		if got := judge(t, c.line, c.fallback).Profile; got != c.want {
			t.Errorf("%q with %q: got %s, want %s", c.line, c.fallback, got, c.want)
		}
	}
}

func TestPrefix(t *testing.T) {
	for line, want := range map[string]string{
		`npm install x`: "npm install", `cd x; npm install a | tail; npm install b`: "npm install", `touch a`: "touch",
		`npm run build`: "npm run build", `make -j2`: "make", `git push --dry-run x`: "git push --dry-run",
		`npm install; make`: "", `git -C x status`: "", `python3.12 x.py`: "", `bash x.sh`: "", `sudo make`: "",
		`uv run x`: "", `PATH=. make`: "", `$x`: "", `echo x`: "", `git push`: "",
	} {
		if got := judge(t, line, ReadOnly).Prefix; strings.Join(got, " ") != want || want == "" && got != nil {
			t.Errorf("%q: got %q, want %q", line, got, want)
		}
	}
}

func TestWholeJudgement(t *testing.T) {
	got := judge(t, `npm publish > out.txt 2>&1 </dev/null; sh -c 'npm publish 2>>"a b"' >&log`, ReadOnly)
	slices.Sort(got.Redirections)
	want := Judgement{
		Profile: WorkspaceWrite, Decision: Ask, Deciding: []Rule{rule("npm publish", WorkspaceWrite, Ask)},
		Reason: `the rule for "npm publish" says ask`, Redirections: []string{`2>>"a b"`, "> out.txt", ">&log"},
	}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func TestErrorsHaveHints(t *testing.T) {
	check := func(line string, rules ...Rule) {
		t.Helper()
		if _, err := Judge(line, rules, ReadOnly); !errors.As(err, new(*hint.Error)) {
			t.Errorf("%.40q with %v: got %v, want a hint", line, rules, err)
		}
	}
	for _, line := range []string{`echo "`, `sh -c 'if'`, "a\x00", strings.Repeat("a", maxLine+1), strings.Repeat("eval ", 99), strings.Repeat("(", maxLine)} {
		check(line)
	}
	check("ls", Rule{})
	check("ls", rule("ls", "wide", ""))
	check("ls", rule("ls", "", "never"))
}

func TestSpellings(t *testing.T) {
	for name, want := range map[string]Profile{"": "", "read-only": ReadOnly, "WORKSPACE_write": WorkspaceWrite, "unsandboxed": Unsandboxed} {
		if got, err := ParseProfile(name); got != want || err != nil {
			t.Errorf("%q: got %q, %v", name, got, err)
		}
	}
	for name, want := range map[string]Decision{"": Allow, "Ask": Ask, "DENY": Deny} {
		if got, err := ParseDecision(name); got != want || err != nil {
			t.Errorf("%q: got %q, %v", name, got, err)
		}
	}
}
