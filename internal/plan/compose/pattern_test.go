//go:build unix

package compose

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/cordon-sandbox/cordon/internal/policy"
)

func TestSplitPattern(t *testing.T) {
	for pattern, want := range map[string][2]string{
		"/a/b": {"/a/b", ""}, "/*": {"/", "*"}, "/a/**/b": {"/a", "**/b"}, "/a/b?/c": {"/a", "b?/c"},
		"/a/{b,c/d}": {"/a", "{b,c/d}"}, `/a\[1\]/b\*[c]`: {"/a[1]", `b\*[c]`},
	} {
		if base, rest := splitPattern(pattern); [2]string{base, rest} != want {
			t.Errorf("%s: got %q and %q, want %q", pattern, base, rest, want)
		}
	}
}

// FuzzSplitPattern requires that a folder of any name comes back whole, since
// a scan that starts in the wrong place would hide nothing.
func FuzzSplitPattern(f *testing.F) {
	f.Add("work", ".pem")
	f.Add(`a[1]/{b}\`, "*/c")
	f.Add("\xff*", `\`)
	f.Fuzz(func(t *testing.T, name, tail string) {
		folder := filepath.Clean("/" + name)
		literal := policy.EscapeGlob(folder)
		if base, rest := splitPattern(literal); base != folder || rest != "" {
			t.Errorf("%q gave %q and %q", literal, base, rest)
		}
		pattern := strings.TrimSuffix(literal, "/") + "/*" + tail
		if base, rest := splitPattern(pattern); base != folder || rest != "*"+tail {
			t.Errorf("%q gave %q and %q", pattern, base, rest)
		}
		if base, rest := splitPattern("/" + tail); !filepath.IsAbs(base) || !strings.HasSuffix(tail, rest) {
			t.Errorf("%q gave %q and %q", "/"+tail, base, rest)
		}
	})
}
