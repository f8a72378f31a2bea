package broker

import (
	"encoding/base64"
	"encoding/json"
	"math/rand/v2"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/cordon-sandbox/cordon/internal/policy/netrules"
)

func dummyForms() *forms { return newForms([]netrules.Secret{{Value: dummy}}) }

func spellings(value string) []string {
	quoted, _ := json.Marshal(value)
	inJSON := string(quoted[1 : len(quoted)-1])
	return []string{value, url.QueryEscape(value), url.PathEscape(value), strings.ToLower(url.QueryEscape(value)),
		inJSON, strings.ReplaceAll(inJSON, "/", `\/`)}
}

func TestEscapedFormsAreMasked(t *testing.T) {
	for _, text := range spellings(dummy) {
		if got := dummyForms().scrub("a " + text + " b"); got != "a "+masked(text)+" b" {
			t.Errorf("%q became %q", text, got)
		}
	}
}

func TestBase64IsMaskedAtEveryAlignment(t *testing.T) {
	for _, encoding := range []*base64.Encoding{base64.StdEncoding, base64.RawURLEncoding} {
		for _, before := range []string{"", "a", "a:"} {
			for _, after := range []string{"", ":", ":x"} {
				text := encoding.EncodeToString([]byte(before + dummy + after))
				for _, text := range []string{text, url.QueryEscape(text)} {
					if got := dummyForms().scrub(text); strings.Count(got, "*") < len(dummy)*8/6-1 {
						t.Errorf("%q became %q", text, got)
					}
				}
			}
		}
	}
}

func TestOnlyAPossibleStartIsHeld(t *testing.T) {
	for text, want := range map[string]string{"data: x\n\n": "data: x\n\n", "a dum": "a ", "a dumb": "a dumb", "a %6": "a ", "a %7": "a %7", dummy: masked(dummy)} {
		if got := (&scrubber{forms: dummyForms()}).next([]byte(text), false); string(got) != want {
			t.Errorf("%q passed %q", text, got)
		}
	}
}

func TestSecretInAHeaderNameIsDropped(t *testing.T) {
	if h := newForms([]netrules.Secret{{Value: "dummyKEY"}}).scrubHeader(http.Header{"X-Dummykey": {"1"}, "Other": {"1"}}); len(h) != 1 || h["Other"] == nil {
		t.Errorf("got %v", h)
	}
}

func TestScrubbingIgnoresHowBytesAreSplit(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 3000 {
		// A small alphabet makes values overlap themselves, each other and their escapes.
		var secrets []netrules.Secret
		var parts []string
		for range 2 {
			value := make([]byte, 1+random.IntN(8))
			for i := range value {
				value[i] = `aab%25\/ `[random.IntN(9)]
			}
			secrets = append(secrets, netrules.Secret{Value: string(value)})
			parts = append(append(parts, spellings(string(value))...), base64.StdEncoding.EncodeToString(value))
		}
		var text, got string
		for range 12 {
			part := parts[random.IntN(len(parts))]
			text += part[:min(len(part), random.IntN(2*len(part)))]
		}
		s := scrubber{forms: newForms(secrets)}
		for rest := text; rest != ""; {
			n := random.IntN(min(len(rest), 6) + 1)
			got, rest = got+string(s.next([]byte(rest[:n]), false)), rest[n:]
		}
		got += string(s.next(nil, true))
		if want := s.forms.scrub(text); got != want || len(got) != len(text) || strings.Contains(got, secrets[0].Value) {
			t.Fatalf("%q in %q: split %q, whole %q", s.forms.texts, text, got, want)
		}
	}
}

func BenchmarkScrub(b *testing.B) {
	s := scrubber{forms: dummyForms()}
	data := []byte(strings.Repeat(`data: {"text":"The model streams ordinary words.\n"}`+"\n\n", 600))
	b.SetBytes(int64(len(data)))
	for b.Loop() {
		s.next(data, false)
	}
}
