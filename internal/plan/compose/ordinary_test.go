//go:build unix

package compose

import (
	"strings"
	"testing"

	"github.com/cordon-sandbox/cordon/internal/policy"
)

func TestVariablesThatNameFilesInTheWorkspace(t *testing.T) {
	w := newWorld(t)
	w.env = []string{"AWS_CONFIG_FILE=~/work/aws", "GRADLE_USER_HOME=~/work", "BOTO_CONFIG=~/boto", "NETRC=~/work/netrc"}
	for _, name := range []string{"~/work/aws", "~/work/gradle.properties", "~/boto", "~/work/netrc"} {
		w.write(name, 0o644, "dummy")
	}
	w.want(policy.Write, "", "~/work/aws ~/work/gradle.properties")
	w.want(policy.Read, policy.Secret, "~/boto ~/work/netrc")
	if said := w.plan().Warnings; len(said) != 1 || !strings.Contains(said[0], "netrc is hidden, as NETRC") {
		t.Errorf("got %q", said)
	}
}

func TestPlainFilesThatAUmaskClosed(t *testing.T) {
	block := func(label string) string {
		return "-----BEGIN " + label + "-----\n" + strings.Repeat("aB3d", 16) + "\n-----END " + label + "-----\n"
	}
	bundle := strings.Repeat(block("CERTIFICATE"), 200) + block("PUBLIC KEY")
	w := newWorld(t)
	w.env = []string{"A_STORE=~/.a/store", "B_CONFIG=~/.a/login"}
	for name, content := range map[string]string{
		".certs/ca.pem": bundle, ".certs/both.pem": bundle + block("PRIVATE KEY"), ".certs/odd.pem": bundle + block("A"),
		".a/store": "\x00", ".a/other": "\x00", ".a/login": withToken,
		".config/ripgrep/config": "--smart-case\n", ".android/debug.keystore": "\x00",
	} {
		w.write("~/"+name, 0o600, content)
	}
	w.want(policy.Read, "", "~/.certs/ca.pem ~/.a/store ~/.config/ripgrep/config ~/.android/debug.keystore")
	w.want(policy.Read, policy.Secret, "~/.certs/both.pem ~/.certs/odd.pem ~/.a/other ~/.a/login")
}

func TestCodeByTheNameOfALogin(t *testing.T) {
	w := newWorld(t)
	w.env = []string{"PROJECT_HOME=~/projects", "A_HOME=~/elsewhere/.a"}
	const ordinary = "~/.virtualenvs/auth/pyvenv.cfg ~/.src/tokens/go.mod ~/projects/auth/a ~/.a/special_tokens_map.json"
	const secret = "~/.a/auth/a ~/elsewhere/.a/auth/a ~/.a/access_token.json.bak ~/.a/me.p12"
	for name := range strings.FieldsSeq(ordinary + " " + secret) {
		w.write(name, 0o644, "{}")
	}
	w.write("~/.a/token_cache.json", 0o600, "{}")
	w.want(policy.Read, "", ordinary)
	w.want(policy.Read, policy.Secret, secret+" ~/.a/token_cache.json")
}
