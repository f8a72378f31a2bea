package secret

import (
	"strings"
	"testing"
)

func TestFileName(t *testing.T) {
	for want, names := range map[bool]string{
		true:  "auth.json .credentials.json oauth.json access_token tokens.json secrets.yml api.key cookies.sqlite me.p12",
		false: "config.toml AUTHORS keys.toml key-bindings.json tokenizer.json keyrings paths.json",
	} {
		for name := range strings.FieldsSeq(names) {
			if FileName(name) != want {
				t.Errorf("FileName(%q) = %v", name, !want)
			}
		}
	}
}

func TestContent(t *testing.T) {
	for text, want := range map[string]Evidence{
		`{"a":1,"accessToken":"dummy"}`: Clear, "[a]\r\npassword = dummy\r\n": Clear, "export A_TOKEN='dummy'": Clear,
		"url: https://ada:dummy@a.test": Clear, "a ghp_" + strings.Repeat("x", 36): Clear,
		"dummy-word\n": Unclear, "a\x00b": Unclear, "id = 5f2b8c1d9e7a4b3c8d6e1f0a": Unclear,
		"": None, "3.12.1\n": None, `{"auth": {}, "token": null}`: None, "token = $TOKEN": None, "token = ~/a": None,
		"url = ssh://git@a.test:22/a": None,
	} {
		if got := Content(text); got != want {
			t.Errorf("Content(%q) = %d, want %d", text, got, want)
		}
	}
}

func FuzzNoOtherLineHidesAPassword(f *testing.F) {
	f.Add("a: b://c")
	f.Fuzz(func(t *testing.T, text string) {
		if Content(text+"\npassword = dummy\n") == None {
			t.Errorf("%q hides it", text)
		}
	})
}
