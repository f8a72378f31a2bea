//go:build unix

package compose

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/cordon-sandbox/cordon/internal/policy"
)

const (
	withToken = "{\"user\": \"ada\", \"token\": \"dummy\"}\n"
	withID    = "id = 5f2b8c1d9e7a4b3c8d6e1f0a\n"
)

func TestListedSecretsHoldPresentOrNot(t *testing.T) {
	w := newWorld(t)
	w.env = []string{"XDG_CONFIG_HOME=~/moved", "KUBECONFIG=~/one:~/two", "HF_HOME=~/hf"}
	for _, name := range []string{"~/two", "~/hf/token", "~/hf/hub/model", "~/.config/gh/hosts.yml", "~/dotfiles/netrc"} {
		w.write(name, 0o644, "dummy")
	}
	w.link("~/.netrc", "~/dotfiles/netrc")
	w.want(policy.Read, policy.Secret, "~/.ssh/id ~/moved/gh/a ~/.config/gh/hosts.yml ~/two ~/hf/token ~/dotfiles/netrc")
	w.want(policy.Read, "", "~/hf/hub/model ~/moved/other")
}

func TestWhatMarksALogin(t *testing.T) {
	w := newWorld(t)
	w.write("~/.a/Credentials.json", 0o644, "{}")
	w.write("~/.b/config.yml", 0o600, "server: a.test\npassword: dummy\n")
	w.write("~/.c/state", 0o400, withID)
	w.write("~/.d/db", 0o600, "SQLite\x00")
	w.write("~/.e/bin/e", 0o755, "program")
	w.write("~/.e/config", 0o600, "url = https://ada:dummy@a.test\n")
	w.write("~/.secrets.sh", 0o644, "export A=b")
	w.write("~/dotfiles/f/auth.json", 0o644, "{}")
	w.link("~/.config/f", "~/dotfiles/f")
	w.write("~/dotfiles/g", 0o644, "{}")
	w.link("~/.g/token", "~/dotfiles/g")
	w.want(policy.Read, policy.Secret, `~/.a/Credentials.json ~/.b/config.yml ~/.c/state ~/.d/db ~/.e/config ~/.secrets.sh
		~/dotfiles/f/auth.json ~/dotfiles/g`)
}

// All these are closed to others, as under umask 077.
func TestOrdinaryFilesAreNoLogins(t *testing.T) {
	w := newWorld(t)
	w.settings.Workspace = w.path("~/.config/nvim")
	w.env = []string{"AUTH_CA_FILE=/etc/passwd", "SIGNING_KEY=~/key.pub"}
	names := "/etc/passwd"
	for name, content := range map[string]string{
		".gitconfig": "[user]\nsigningkey = 5F2B8C1D9E7A4B3C8D6E1F0A", ".gitconfig.work": withToken,
		".zshrc": "export A_TOKEN=dummy", ".config/git/work": withID, ".config/go/env": "GOFLAGS=-mod=mod",
		".config/tool/config": "color = red\nuse_token = false\n", ".config/tool/keys.toml": "quit = 'q'",
		".config/tool/auth.lock": "1", ".config/tool/token": "", ".cargo/config.toml": withID,
		".pyenv/version": "pypy3.10", ".pyenv/versions/3/credentials": "x", ".rustup/toolchains/a": "x",
		".rustup/settings.toml": withID, ".tool/credentials.go": "package a", ".npm/_cacache/token": "x",
		".cache/a/auth.json": "{}", "go/pkg/mod/a/credentials": "x", ".config/nvim/auth.json": withToken,
		"notes/credentials": "x", "key.pub": "x",
	} {
		w.write("~/"+name, 0o600, content)
		names += " ~/" + name
	}
	w.want(policy.Read, "", names)
}

func TestAGrantOfAToolsFolderOpensItsStateButNotItsLogin(t *testing.T) {
	w := newWorld(t)
	w.write("~/.config/tool/state", 0o600, withID)
	w.write("~/.config/tool/hosts", 0o600, withToken)
	w.settings.Write = []string{w.path("~/.config")}
	w.want(policy.Read, policy.Secret, "~/.config/tool/state ~/.config/tool/hosts")
	w.settings.Write = []string{w.path("~/.config/tool")}
	w.want(policy.Write, "", "~/.config/tool/state")
	w.want(policy.Read, policy.Secret, "~/.config/tool/hosts")
}

func TestAVariableThatIsPassedInKeepsItsFile(t *testing.T) {
	w := newWorld(t)
	w.env = []string{"A_TOKEN_FILE=~/a"}
	w.write("~/a", 0o644, "dummy")
	w.want(policy.Read, policy.Secret, "~/a")
	w.settings.Env = []string{"A_TOKEN_FILE"}
	w.want(policy.Read, "", "~/a")
}

func TestAWindowsProfile(t *testing.T) {
	w := newWorld(t)
	w.env = []string{"PATH=/bin:~/c/Users/ada/AppData/Local/Microsoft/WindowsApps"}
	w.write("~/c/Users/ada/AppData/a", 0o644, "dummy")
	w.write("~/c/Users/ada/.aws/a", 0o644, "dummy")
	w.want(policy.Read, policy.Secret, "~/c/Users/ada/notes")
	w.settings.Workspace = w.path("~/c/Users/ada/src")
	w.want(policy.Read, policy.Secret, "~/c/Users/ada/AppData/a ~/c/Users/ada/.aws/a")
	w.want(policy.Write, "", "~/c/Users/ada/src/a")
}

func TestAStartLooksAtABoundedNumberOfFiles(t *testing.T) {
	w := newWorld(t)
	for i := range 300 {
		w.write(fmt.Sprintf("~/.many/%d.token", i), 0o600, "dummy")
	}
	p := w.plan()
	hidden := len(slices.DeleteFunc(slices.Clone(p.Policy.Secrets), func(path string) bool {
		return !strings.HasSuffix(path, ".token")
	}))
	if reported := len(p.ReadableSecrets()); hidden != 256 || reported != 44 {
		t.Errorf("%d are hidden and %d reported", hidden, reported)
	}
}

func TestReadableSecrets(t *testing.T) {
	w := newWorld(t)
	for _, name := range []string{
		"~/.a/auth.json", "~/.a/b/c/auth.json", "~/.cache/b/token", "~/.c/open.json", "~/.ssh/a/auth.json",
	} {
		w.write(name, 0o644, withToken)
	}
	w.write("~/.zshrc", 0o644, "export A_TOKEN=dummy\n")
	w.write("~/.bashrc", 0o644, "export A_TOKEN=$(pass a)\n")
	w.write("~/.c/deep/state", 0o600, withID)
	w.write("~/work/.env", 0o644, "A=b")
	w.write("~/.npmrc", 0o644, "_authToken=dummy\n")
	want := strings.Fields(w.path("~/.a/b/c/auth.json ~/.c/open.json ~/.cache/b/token ~/.zshrc ~/work/.env"))
	if got := w.plan().ReadableSecrets(); !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
