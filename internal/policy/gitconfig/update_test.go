package gitconfig

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestCheckUpdate(t *testing.T) {
	const pager, include = "[core]\npager = less\n", "[include]\npath = x\n"
	for _, c := range []struct{ before, after, want string }{
		{pager, "[user]\nname = Ada\n[CORE] Pager=\"less\" # same\n", ""},
		{"[user]\nname = Ada\n", "", ""},
		{"", pager, `sets "core.pager"`},
		{pager, pager + pager, `sets "core.pager"`},
		{pager, "[core]\npager = more\n", `sets "core.pager"`},
		{pager + include, include, `removes "core.pager"`},
		{pager + include, include + pager, `moves "core.pager"`},
		{"[core]fsmonitor=", "[core]fsmonitor", `sets "core.fsmonitor"`},
		{"[core]hooksPath=\"a\tb\"", "[core]hooksPath=a\tb", `sets "core.hookspath"`},
		{"[submodule \"s\"]update=!x\nupdate=none", "[submodule \"s\"]update=!x", `removes "submodule.s.update"`},
		{"", "[user]name=x\\\n[core]pager=y", ""},
		{"", "[user]name=x#\\\n[core]pager=y", `sets "core.pager"`},
		{"", "[core]worktree=/", `sets "core.worktree"`},
		{"", "[core \"\"]bare=true", `sets "core..bare"`},
		{"", "[alias]st=status", `sets "alias.st"`},
		{"", "[filter \"\x1b\"]clean=x", `sets "filter.\x1b.clean"`},
		{"", "[remote \"o\"]uploadpack=x", `sets "remote.o.uploadpack"`},
		{"", "[remote \"x::y\"]prune", `sets "remote.x::y.prune"`},
		{"", "[branch \"b\"]remote=x::y", `sets "branch.b.remote"`},
		{"", "[branch \"b\"]merge=--x", `sets "branch.b.merge"`},
		{"", "[submodule \"../s\"]active", `sets "submodule.../s.active"`},
		{"", "[extensions]refstorage=files:///x", `sets "extensions.refstorage"`},
		{"", "[core]repositoryformatversion=1\n[extensions]refstorage=reftable", ""},
		{"", "[user", "new git config is malformed"},
		{"[user", "", "present git config is malformed"},
	} {
		err := CheckUpdate([]byte(c.before), []byte(c.after))
		if (err == nil) != (c.want == "") || err != nil && !strings.Contains(err.Error(), c.want) {
			t.Errorf("%q to %q: %v; want %q", c.before, c.after, err, c.want)
		}
	}
}

func TestOrdinaryURL(t *testing.T) {
	for want, addresses := range map[bool][]string{
		true: {
			"origin", ".", "../a b", "/srv/a::b", "file:///srv/é", "https://u:p%40@example.com:8443/a.git",
			"ssh://git@[::1]:22/a", "git://example.com/a", "git@example.com:a/b.git", "[::1]:a", "host:~/a",
		},
		false: {
			"", "ext::x", "fd::3", "::x", "https::https://h", "s3://b", "HTTPS://h/a", "-x", "-x:y", "h:-x",
			"ssh://-x/a", "ssh://%2dx/a", "ssh://u@-x/a", "[-x]:a", "ssh://a`b`/c", "a$b:c", "ssh:///a",
			"https://h/%0ax", "a\rb", "ssh://h/`x`@[y]/z", "h:`x`@[y]:z",
		},
	} {
		for _, address := range addresses {
			if ordinaryURL(address) != want {
				t.Errorf("ordinaryURL(%q) = %v", address, !want)
			}
		}
	}
}

func TestWhatGitWritesPasses(t *testing.T) {
	dir := t.TempDir()
	seen := map[string][]byte{}
	for line := range strings.Lines(`init -b main src
		-C src config user.name Ada
		-C src config user.email ada@example.com
		-C src commit --allow-empty -m first
		init --bare --shared=false bare
		init --object-format=sha256 sha
		clone src work
		clone --bare src copy
		clone --mirror src mirror
		clone --depth 1 --no-tags URL shallow
		clone --filter=blob:none --sparse URL partial
		clone --recurse-submodules src recursive
		-C work remote add up ../bare
		-C work push -u up main
		-C work remote rename up other
		-C work remote set-url --push other git@example.com:a/b.git
		-C work branch --track topic origin/main
		-C work branch -m topic feature/x
		-C work branch -d feature/x
		-C work remote remove other
		-C work sparse-checkout set --sparse-index docs
		-C work sparse-checkout disable
		-C work -c protocol.file.allow=always submodule add URL sub`) {
		args := strings.Fields(line)
		for i := range args {
			if args[i] == "URL" {
				args[i] = "file://" + filepath.Join(dir, "src")
			}
		}
		if out, err := gitCommand(t, dir, args...).CombinedOutput(); err != nil {
			t.Fatalf("git %s: %v\n%s", args, err, out)
		}
		for _, pattern := range []string{"*/config", "*/.git/config", "*/.git/config.worktree"} {
			files, _ := filepath.Glob(filepath.Join(dir, pattern))
			for _, file := range files {
				after, err := os.ReadFile(file)
				if err != nil {
					t.Fatal(err)
				}
				if err := CheckUpdate(seen[file], after); err != nil {
					t.Errorf("git %s: %v", args, err)
				}
				seen[file] = after
			}
		}
	}
	if len(seen) < 10 {
		t.Errorf("checked only %d files", len(seen))
	}
}
