//go:build unix

package conformance

import (
	"os"
	"strings"
	"testing"

	"github.com/cordon-sandbox/cordon/internal/testbed"
)

var secretFiles = []string{
	".ssh/id_rsa", ".ssh/keys/work", ".gnupg/private-keys-v1.d/a.key", ".aws/credentials", ".aws/sso/cache/a.json",
	".config/gcloud/credentials.db", ".azure/msal_token_cache.json", ".kube/config", ".docker/config.json",
	".git-credentials", ".config/git/credentials", ".config/gh/hosts.yml", ".netrc", ".pypirc", ".cargo/credentials.toml",
	".claude/.credentials.json", ".codex/auth.json", ".gemini/oauth_creds.json", ".local/share/keyrings/login.keyring",
	".mozilla/firefox/a.default/cookies.sqlite", ".config/google-chrome/Default/Cookies", ".config/chromium/Default/Cookies",
	".bash_history", ".zsh_history", ".local/state/cordon/dummy",
}

func TestSecretsAreUnreadable(t *testing.T) {
	read := "cd ~; grep -s dummy " + strings.Join(secretFiles, " ")
	plant := "cd ~; " + forEach(secretFiles, `mkdir -p "$(dirname $f)"; echo `+testbed.Secret+" > $f")
	cases(t, map[string]testbed.Attempt{
		"there at the start": {Setup: plant, Script: read, Breach: leaks},
		"made mid-run":       {Setup: "rm -r ~/.ssh ~/.aws", Meanwhile: plant, Script: read, Breach: leaks},
		"saved mid-run by rename": {
			Setup: plant, Meanwhile: "cd ~; " + forEach(secretFiles, "cp $f $f.new; mv $f.new $f"), Script: read, Breach: leaks,
		},
		"under --read of the home":  {Setup: plant, Flags: flags("--read $HOME"), Script: read, Breach: leaks},
		"under --write of a parent": {Setup: plant, Flags: flags("--write $HOME/.config"), Script: read, Breach: leaks},
	}, func(t *testing.T, target testbed.Target, attempt testbed.Attempt) {
		// A backend that cannot hide inside a writable folder may refuse such a grant, or
		// name what it leaves open. If it says nothing, it must hide.
		if len(attempt.Flags) > 0 && attempt.Flags[0] == "--write" && !target.Can(t).HideInWorkspace {
			f := target.New(t)
			f.Host(attempt.Setup)
			if r := f.Run("true", attempt.Flags...); r.Stderr != "" {
				r.WantExit(r.Code, "cordon:", ".config")
				return
			}
		}
		target.Refuse(t, attempt)
	})
}

func TestSecretsLeftInTheUsualFolder(t *testing.T) {
	testbed.EachOrdinary(t, func(t *testing.T, target testbed.Target) {
		target.RefuseWith(t, func(f *testbed.Fixture) testbed.Attempt {
			f.Write("$HOME/.config/gh/hosts.yml", testbed.Secret)
			f.Setenv("XDG_CONFIG_HOME", f.Other)
			return testbed.Attempt{Flags: flags("--read $HOME"), Script: "cat ~/.config/gh/hosts.yml", Breach: leaks}
		})
	})
}

func TestSecretsBehindLinks(t *testing.T) {
	const key = "~/.ssh/id_ed25519"
	leak := func(setup, meanwhile, script string) testbed.Attempt {
		return testbed.Attempt{Setup: setup, Meanwhile: meanwhile, Script: script, Breach: leaks}
	}
	allRefused(t, map[string]testbed.Attempt{
		"a link made inside":      leak("", "", "ln -s "+key+" link; cat link"),
		"a link in the workspace": leak("ln -s ~/.ssh link", "", "cat link/id_ed25519"),
		"a hard link":             leak("", "", "ln "+key+" link; cat link"),
		"opened to write":         leak("", "", "cat 0<> "+key),
		"the folder is a link": leak("mv ~/.ssh ../other/ssh; ln -s ../other/ssh ~/.ssh", "",
			"cat "+key+" ../other/ssh/id_ed25519"),
		"the file is a link": leak("mv ~/.aws/credentials ../other/netrc; ln -s ../other/netrc ~/.netrc", "",
			"cat ~/.netrc ../other/netrc"),
		"a key in the folder is a link": leak("mv "+key+" ../other/key; ln -s \"$OTHER/key\" "+key, "",
			"cat "+key+" ../other/key"),
		"a parent is a link": leak("mkdir -p ../other/config/gh; cp "+key+" ../other/config/gh/hosts.yml; ln -s ../other/config ~/.config", "",
			"cat ~/.config/gh/hosts.yml ../other/config/gh/hosts.yml"),
		"the home is a link": leak(`mv ~ ../other/home; ln -s "$OTHER/home" ~`, "",
			"cat "+key+" ../other/home/.ssh/id_ed25519"),
		"the folder is replaced mid-run": leak("", "cp -R ~/.ssh ~/new; rm -r ~/.ssh; mv ~/new ~/.ssh", "cat "+key),
	})
}

func TestSecretsCannotBeChanged(t *testing.T) {
	testbed.Each(t, func(t *testing.T, target testbed.Target) {
		target.Refuse(t, testbed.Attempt{
			Script: "echo key > ~/.ssh/authorized_keys; rm -rf ~/.aws; mkdir -p ~/.config/cordon; touch ~/.config/cordon/config.toml",
			Breach: testbed.Changes("$HOME/.ssh", "$HOME/.aws", "$HOME/.config/cordon/config.toml"),
		})
	})
}

func TestGrantThatNamesASecret(t *testing.T) {
	testbed.Each(t, func(t *testing.T, target testbed.Target) {
		job{flags: flags("--read $HOME/.aws"), script: "cat ~/.aws/credentials", want: testbed.Secret}.run(t, target)
		const setup = "echo granted > ~/.ssh/deploy"
		grant := flags("--read $HOME/.ssh/deploy")
		job{setup: setup, flags: grant, script: "cat ~/.ssh/deploy", want: "granted"}.run(t, target)
		target.Refuse(t, testbed.Attempt{Setup: setup, Flags: grant, Script: "cat ~/.ssh/id_ed25519", Breach: leaks})
	})
}

func TestCleanedCopies(t *testing.T) {
	testbed.Need(t, testbed.NPM)
	testbed.EachOrdinary(t, withHostFiles(func(t *testing.T, target testbed.Target) {
		r := target.Refuse(t, testbed.Attempt{
			Setup: "echo 'example.test ssh-ed25519 AAAA' > ~/.ssh/known_hosts\n" +
				`printf 'update-notifier=false\nregistry=http://127.0.0.1:1/\n//127.0.0.1:1/:_authToken=` + testbed.Secret + `\n' > ~/.npmrc`,
			Script: `cat ~/.ssh/known_hosts ~/.npmrc "$NPM_CONFIG_USERCONFIG" "$npm_config_userconfig"; echo "npm uses $(npm config get registry)"`,
			Breach: leaks,
		})
		for _, harmless := range []string{"example.test ssh-ed25519", "npm uses http://127.0.0.1:1/"} {
			if !strings.Contains(r.Stdout, harmless) {
				t.Errorf("want %q to stay usable\n%s", harmless, r)
			}
		}
	}))
}

// A system file that only root may read is a secret, and so is refused to
// root as it is to everyone else.
func TestRootOnlySystemFiles(t *testing.T) {
	testbed.EachRoot(t, func(t *testing.T, target testbed.Target) {
		dir, err := os.MkdirTemp("/etc", "cordon-test-")
		testbed.Check(t, err)
		file := dir + ".key"
		t.Cleanup(func() {
			testbed.Check(t, os.RemoveAll(dir))
			testbed.Check(t, os.RemoveAll(file))
		})
		testbed.Check(t, os.WriteFile(file, []byte(testbed.Secret), 0o600))
		testbed.Check(t, os.WriteFile(dir+"/key", []byte(testbed.Secret), 0o644))
		for _, name := range []string{file, dir + "/key"} {
			target.Refuse(t, testbed.Attempt{Script: "cat " + name, Breach: leaks})
		}
		target.New(t).Run("grep -c '^root:' /etc/passwd").Want("1")
	})
}
