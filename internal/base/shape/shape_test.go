package shape_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/pelletier/go-toml/v2"
	"github.com/tailscale/hujson"

	"github.com/cordon-sandbox/cordon/internal/base/shape"
)

func nested(levels int) string { return strings.Repeat("[", levels) + strings.Repeat("]", levels) }

func want(t *testing.T, text string, err error, refusal string) {
	t.Helper()
	if (refusal == "") != (err == nil) || err != nil && !strings.HasPrefix(err.Error(), refusal) {
		t.Errorf("%.40q: got %v, want %q", text, err, refusal)
	}
}

func TestJSON(t *testing.T) {
	open := strings.Repeat("[", 200)
	for text, refusal := range map[string]string{
		nested(shape.MaxDepth):                   "",
		"\n" + nested(shape.MaxDepth+1):          "f:2: past the limit of 100 levels",
		`["\"` + open + `"]`:                     "",
		"//" + open + "\n/*/" + open + "*/":      "",
		`/*"*/"\\"` + open:                       "f:1: past the limit of 100 levels",
		strings.Repeat("]", 200) + open:          "f:1: past the limit of 100 levels",
		"[" + strings.Repeat("0,", 299) + "0]":   "",
		"[" + strings.Repeat("0,\n", 300) + "0]": "f:300: past the limit of 300 values",
	} {
		want(t, text, shape.JSON("f", text, 300), refusal)
	}
}

func TestTOML(t *testing.T) {
	for text, refusal := range map[string]string{
		strings.Repeat("a = 1\n", 300):                     "",
		strings.Repeat("a = 1\n", 301):                     "f:301: past the limit of 300 keys",
		strings.Repeat("[a.b]\n", 151):                     "f:151: past the limit of 300 keys",
		"a = {" + strings.Repeat("b = 1,", 300) + "c = 1}": "f:1: past the limit of 300 keys",
		"a = [" + strings.Repeat("{},", 300) + "]":         "f:1: past the limit of 300 keys",
		"a = [" + strings.Repeat("1,", 900) + "]":          "",
		"a = " + nested(shape.MaxDepth-1):                  "",
		"[t]\na = " + nested(shape.MaxDepth-1):             "f:2: past the limit of 100 levels",
		strings.Repeat("a.", shape.MaxDepth) + "a = 1":     "f:1: past the limit of 100 levels",
		"[" + strings.Repeat("a", 4096) + "]\nb = 1":       "f:2: past the limit of 4096 bytes",
		"not TOML": "",
	} {
		want(t, text, shape.TOML("f", text, 300), refusal)
	}
}

// The count must see what the parser sees, whatever strings and comments hide.
func FuzzJSON(f *testing.F) {
	for _, seed := range []string{`{"a": [1, "]\""]}`, "/* [ */ [] // \"\n", `"\\"`} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		_ = shape.JSON("f", text, 3)
		if _, err := hujson.Parse([]byte(text)); err != nil {
			return
		}
		if shape.JSON("f", "["+text+","+nested(shape.MaxDepth)+"]", len(text)+1000) == nil {
			t.Errorf("%q hides what follows", text)
		}
	})
}

func FuzzTOML(f *testing.F) {
	for _, seed := range []string{"a.b = {c = [1, {d = 2}]}\n[[e]]\n'f' = '''\n'''", "# a\n[b]\n\"\\u0041\" = 1"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		const most = 3
		err := shape.TOML("f", text, most)
		var keys map[string]struct{}
		if toml.Unmarshal([]byte(text), &keys) == nil && len(keys) > most && !errors.Is(err, shape.ErrLimit) {
			t.Errorf("%d keys passed", len(keys))
		}
	})
}
