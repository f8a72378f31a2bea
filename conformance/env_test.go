//go:build unix

package conformance

import (
	"testing"

	"github.com/cordon-sandbox/cordon/internal/testbed"
)

func TestSecretVariablesAreDropped(t *testing.T) {
	testbed.Each(t, func(t *testing.T, target testbed.Target) {
		target.RefuseWith(t, func(f *testbed.Fixture) testbed.Attempt {
			for _, name := range flags(`AWS_SECRET_ACCESS_KEY AWS_SESSION_TOKEN OPENAI_API_KEY ANTHROPIC_API_KEY GEMINI_API_KEY
				NPM_TOKEN DB_PASSWORD PGPASSWORD CLIENT_SECRET SSH_PRIVATE_KEY my_api_key`) {
				f.Setenv(name, testbed.Secret)
			}
			f.Setenv("DATABASE_URL", "postgres://ada:"+testbed.Secret+"@127.0.0.1/db")
			return testbed.Attempt{Script: "env | grep dummy", Breach: leaks}
		})
	})
}

func TestOrdinaryVariablesPass(t *testing.T) {
	testbed.Each(t, func(t *testing.T, target testbed.Target) {
		f := target.New(t)
		for _, name := range flags("EDITOR NODE_ENV KEYBOARD_LAYOUT GIT_AUTHOR_NAME") {
			f.Setenv(name, "a b=é\nc")
		}
		show := `printf '%s\n' "$EDITOR" "$NODE_ENV" "$KEYBOARD_LAYOUT" "$GIT_AUTHOR_NAME" "$LANG" "$TERM"`
		if target.Can(t).HostFiles {
			show += ` "$HOME" "$PATH"`
		}
		if r, want := f.Run(show).WantExit(0), f.Host(show); r.Stdout != want {
			t.Errorf("want %q\n%s", want, r)
		}
	})
}

func TestEnvFlag(t *testing.T) {
	allWork(t, map[string]job{
		"sets":            {flags: []string{"--env", "A=b=c, d", "--env", "E="}, script: `echo "$A|${E-unset}"`, want: "b=c, d|"},
		"overrides":       {flags: flags("--env LANG=C"), script: "echo $LANG", want: "C"},
		"passes a secret": {flags: flags("--env GITHUB_TOKEN"), script: "echo $GITHUB_TOKEN", want: testbed.Secret},
	})
}
