//go:build unix

package audit

import (
	"slices"
	"strings"
	"testing"
)

// Each case marks what must go as «this».
func unmark(marked string) (input, want string) {
	for i, part := range strings.Split(strings.ReplaceAll(marked, "»", "«"), "«") {
		input += part
		if i%2 == 1 {
			part = redacted
		}
		want += part
	}
	return input, want
}

func TestRedactText(t *testing.T) {
	r := newRedactor([]string{"", "abcd", "cdef", "p@ss word\n"})
	filler := strings.Repeat("A1", 18)
	for _, marked := range []string{
		"x«abcdef»y «p@ss word» ?q=«p%40ss+word»",
		"https://ada:«p@w»@example.com/a@b", "postgres://ada:«a/b»@db/x", "https://«tok»@example.com",
		"ssh://git@example.com:22/a", "https://example.com:443/@scope/x", "http://[::1]:80/@x",
		"https://example.com/?access_token=«x»&page=2",
		`curl -H "Authorization: «Basic eA==»" example.com`, "authorization: «Digest a=\"b\"»\nnext", "Bearer «x.y» z",
		`curl -u ada:«pw» -H 'X-Api-Key: «k»'`, "docker run -u 1000:1000",
		`TOKEN=«x» PGPASSWORD='«a b»' make --password «y» test`, `SECRET_KEY_BASE=«a\ b»; ls`, `{"password": "«a\"b»", "n": 1}`,
		"«ghp_" + filler + "» «npm_" + filler + "» «eyJhbGciOiJub25l.e30.c2ln» end",
		"key «-----BEGIN RSA PRIVATE KEY-----\nxx»",
		"--token-file /a --max-tokens=5 --no-password x PWD=/a npm_config_registry_of_some_long_scope",
		"auth.example.com:443", "auth:8080", "/home/ada/secret/token", "the token is missing",
	} {
		input, want := unmark(marked)
		if got, _ := r.redact(input, prose, maxText); got != want {
			t.Errorf("got  %s\nwant %s", got, want)
		}
	}
}

func TestRedactCommand(t *testing.T) {
	var command, want []string
	for _, marked := range []string{
		"env", "TOKEN=«a b»", "--password=«a b»", "--api-key", "«a b»", "-u", "ada:«a b»",
		"-H", "Authorization: «token x»", "sh", "-c", "TOKEN=«x» make test",
	} {
		input, shown := unmark(marked)
		command, want = append(command, input), append(want, shown)
	}
	dir := t.TempDir()
	must(t, open(t, dir).Append(Record{Command: command, Policy: &Policy{Env: []string{"A=b"}}}))
	if got := all(t, dir)[0]; !slices.Equal(got.Command, want) || got.Policy.Env[0] != "A" {
		t.Errorf("got %q and %q\nwant %q", got.Command, got.Policy.Env, want)
	}
}

func TestNoFieldOrCutLeaksASecret(t *testing.T) {
	dir := t.TempDir()
	l := open(t, dir, "QQQQQQQQZ")
	for _, text := range []string{"QQQQQQQQZ", strings.Repeat(".", maxText-4) + "QQQQQQQQZ"} {
		r := full(text, 1)
		r.Kind = KindRun
		must(t, l.Append(r))
	}
	if strings.Contains(string(content(t, dir, fileName(1))), "Q") {
		t.Error("part of the secret was written")
	}
}
