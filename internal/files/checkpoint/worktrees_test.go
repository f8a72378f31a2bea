//go:build unix

package checkpoint

import (
	"os"
	"os/exec"
	"strings"
	"testing"
)

func (f *fixture) shell(script string) string {
	f.t.Helper()
	cmd := exec.Command("sh", "-ec", script)
	cmd.Dir = f.path("workspace")
	cmd.Env = []string{
		"PATH=" + os.Getenv("PATH"), "GIT_CONFIG_NOSYSTEM=1", "GIT_CEILING_DIRECTORIES=" + f.base,
		"GIT_AUTHOR_NAME=a", "GIT_AUTHOR_EMAIL=a@example.com", "GIT_COMMITTER_NAME=a", "GIT_COMMITTER_EMAIL=a@example.com",
	}
	out, err := cmd.CombinedOutput()
	if err != nil {
		f.t.Fatalf("%s: %v\n%s", script, err, out)
	}
	return strings.TrimSpace(string(out))
}

func TestWhatARewindBelievesOfARepository(t *testing.T) {
	if _, err := exec.LookPath("git"); err != nil {
		t.Skip(err)
	}
	const (
		side    = "git worktree add -q ../side;"
		commit  = "git commit -q --allow-empty -m two;"
		history = "git log --format=%s --all"
		forge   = `mkdir -p .git/worktrees/x ../x; echo "$PWD/../x/.git" > .git/worktrees/x/gitdir; git branch b;`
		refs    = "git for-each-ref --format='%(refname:short)'"
	)
	for name, c := range map[string]struct{ before, after, ask, want, note string }{
		"no repository": {
			after: "echo bad > src/a; mkdir -p src/worktrees/x; echo $PWD/../outside/a > src/worktrees/x/gitdir",
			ask:   "cat src/a; ls src", want: "good\na",
		},
		"no pointer back": {after: forge + "echo gitdir: /x > ../x/.git", ask: refs, want: "main"},
		"a late lock":     {after: forge + "touch .git/worktrees/x/locked", ask: refs, want: "main"},
		"within reach":    {after: "git worktree add -q ../writable", ask: refs, want: "main"},
		"within reach, but known": {
			before: "git worktree add -q ../writable", after: "git branch b", ask: refs, want: "b\nmain\nwritable",
		},
		"an early lock": {
			before: side + "git worktree lock ../side", after: "rm -r ../side; git branch b",
			ask: refs, want: "b\nmain\nside", note: `stay: "refs/heads/b"`,
		},
		"a forged HEAD": {
			before: side, after: commit + "cp .git/HEAD .git/worktrees/side", ask: history, want: "one",
		},
		"loose tampering": {
			before: side,
			after: `git replace HEAD:src/a $(echo bad | git hash-object -w --stdin); echo junk > .git/refs/heads/side
				echo /x > .git/objects/info/alternates; cd .git/worktrees/side; rm index HEAD gitdir`,
			ask: "git -C ../side status -sb; git show HEAD:src/a; ls .git/objects/info", want: "## side\ngood",
		},
		"packed tampering": {
			before: side, after: "git update-ref refs/x/y HEAD; git tag t; git pack-refs --all; echo junk >> .git/packed-refs",
			ask: refs, want: "main\nside\nt", note: `stay: "refs/tags/t"`,
		},
		"oversized packed-refs": {
			before: side + "git pack-refs --all", after: "dd if=/dev/null of=.git/packed-refs bs=1048576 seek=300",
			ask: refs, want: "main\nside",
		},
		"shallow": {
			before: side + "git rev-parse HEAD > .git/shallow",
			after:  "cd ../side;" + commit + "git rev-parse HEAD > ../workspace/.git/shallow",
			ask:    "git log --format=%s side --; grep -c . .git/shallow", want: "two\n2",
		},
		"a removed worktree": {
			after: side + "git worktree remove ../side", ask: refs, want: "main", note: `"side"; to get them back`,
		},
	} {
		t.Run(name, func(t *testing.T) {
			f, said := newFixture(t), ""
			f.Warn = func(message string) { said += message }
			f.MayWrite = func(folder string) bool { return strings.HasSuffix(folder, "/writable") }
			f.shell("git init -q --template= -b main; mkdir src; echo good > src/a; git add .; git commit -qm one;" + c.before)
			f.take("")
			f.shell(c.after)
			_, _, err := f.Preview("")
			must(t, err)
			previewed := said
			f.rewind("")
			if got := f.shell(c.ask); got != c.want || !strings.Contains(said, c.note) || said != previewed+previewed {
				t.Errorf("got %q, want %q; the preview and the rewind said %q", got, c.want, said)
			}
		})
	}
}

func TestRecordsOfEarlierTimes(t *testing.T) {
	f, said := newFixture(t), ""
	f.Warn = func(message string) { said += message }
	for _, label := range []string{"good-1", "1-Bash", "2-mine"} {
		f.take(label)
	}
	x, err := f.loadIndex()
	must(t, err)
	x.Records[0].Modes, x.Records[1].Modes = nil, nil
	if r := x.Records; !r[0].named() || r[1].named() || !r[2].named() {
		t.Errorf("only an earlier version's 1-Bash is numbered, but: %v %v %v", r[0].named(), r[1].named(), r[2].named())
	}
	x.Records[2].Mounts = map[string][]string{"workspace": {"disk"}}
	must(t, f.saveIndex(x))
	if f.rewind(""); !strings.Contains(said, `disk" was another file system`) {
		t.Errorf("the rewind said %q", said)
	}
}
