package broker

import (
	"context"
	"runtime"
	"strings"
	"testing"

	"github.com/cordon-sandbox/cordon/internal/policy/hosts"
	"github.com/cordon-sandbox/cordon/internal/policy/netrules"
)

func TestSecretsAndTheirBase(t *testing.T) {
	for text, want := range map[string]string{
		"KEY@api.test": "api.test:443", "KEY@https://API.test/v1?a": "api.test:443", "KEY@http://api.test": "api.test:80",
		"KEY@[::1]:8080": "[::1]:8080", "KEY@*.api.test": "", "KEY@192.0.2.0/24": "",
	} {
		b := must(New(Options{Secrets: []netrules.Secret{secretFor(text, dummy)}}))
		if e, ok := b.BaseEndpoint("KEY"); ok != (want != "") || ok && (e.String() != want || !b.Intercepts(e)) {
			t.Errorf("%s: %v, %v", text, e, ok)
		}
		if b.Intercepts(hosts.Endpoint{Host: "other.test", Port: 443}) {
			t.Errorf("%s intercepts another host", text)
		}
	}
}

func TestMalformedSecrets(t *testing.T) {
	for _, text := range []string{"", "KEY", "KEY@", "@api.test", "1KEY@api.test", "KEY=dummy@api.test", "dummy", "sk-dummy@api.test", "KEY@https://a:dummy@api.test", "KEY@ftp://api.test", "KEY@*"} {
		if _, err := netrules.ParseSecret(text); err == nil || !strings.Contains(err.Error(), "hint: ") || strings.Contains(err.Error(), "dummy") {
			t.Errorf("%q: %v", text, err)
		}
	}
	for _, s := range []netrules.Secret{{Name: "KEY"}, {Name: "KEY", Value: dummy, Header: "X Y"}, {Name: "KEY", Value: dummy, Header: "Host"}} {
		if _, err := New(Options{Secrets: []netrules.Secret{s}}); err == nil || !strings.Contains(err.Error(), "KEY") {
			t.Errorf("header %q: %v", s.Header, err)
		}
	}
}

func TestLoadValue(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("needs /bin/sh")
	}
	for _, c := range []struct{ file, command, env, want string }{
		{env: "KEY= dummy\n", want: "dummy"},
		{file: writeFile(t, "\ufeffdummy \r\n"), command: "false", want: "dummy"},
		{command: `echo "$KEY$(pwd)"`, env: "KEY=dummy", want: "dummy/"},
		{env: "KEYS=dummy"},
		{env: "KEY= "},
		{env: "KEY=dummy\r\nX: 1"},
		{file: t.TempDir()},
		{file: writeFile(t, strings.Repeat("dummy", maxValue))},
		{command: "echo dummy; echo dummy >&2; exit 3"},
		{command: "while echo dummy; do :; done"},
	} {
		got, err := LoadValue(t.Context(), "KEY", c.file, c.command, []string{c.env})
		if got != c.want || (err != nil) != (c.want == "") {
			t.Errorf("%+v: %q, %v", c, got, err)
		}
		if err != nil && (strings.Contains(err.Error(), "dummy") || !strings.Contains(err.Error(), "secret KEY") || !strings.Contains(err.Error(), "hint: ")) {
			t.Errorf("%+v: %v", c, err)
		}
	}
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := LoadValue(ctx, "KEY", "", "echo dummy", nil); err == nil {
		t.Error("a cancelled command gave a value")
	}
}

func TestBundleHasRootsAndNoKey(t *testing.T) {
	root := string(must(New(Options{})).CertificatePEM())
	file := writeFile(t, root+"-----BEGIN PRIVATE KEY-----\nAAAA\n-----END PRIVATE KEY-----\n")
	b := must(New(Options{Getenv: func(string) string { return file }}))
	if got, _ := b.Bundle(); string(got) != root+"\n"+string(b.CertificatePEM()) {
		t.Errorf("got %s", got)
	}
}

func FuzzParseSecret(f *testing.F) {
	f.Add("KEY@http://API.test:81/v1")
	f.Add("KEY@*.api.test")
	f.Fuzz(func(t *testing.T, text string) {
		if s, err := netrules.ParseSecret(text); err == nil {
			if again, err := netrules.ParseSecret(s.String()); err != nil || again.Host != s.Host || !isToken(netrules.Placeholder(s.Name)) {
				t.Errorf("%q prints as %q, which reads as %q, %v", text, s, again, err)
			}
		}
	})
}
