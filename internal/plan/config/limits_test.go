package config

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/cordon-sandbox/cordon/internal/base/state"
	"github.com/cordon-sandbox/cordon/internal/policy/shellrules"
)

func TestListsAreBounded(t *testing.T) {
	for count, want := range map[int]error{MaxItems: nil, MaxItems + 1: errTooMany} {
		for _, content := range []string{
			"hide = [" + strings.Repeat("\"a\",\n", count) + "]",
			strings.Repeat("[[rules]]\nprefix = [\"a\"]\ndecision = \"deny\"\n", count),
		} {
			if _, err := parseFile("config.toml", []byte(content)); !errors.Is(err, want) {
				t.Errorf("%d items after %.10q give %v, want %v", count, content, err, want)
			}
		}
		for _, flags := range []Settings{{Env: slices.Repeat([]string{"A"}, count)}, {Rules: slices.Repeat([]shellrules.Rule{{Prefix: []string{"a"}}}, count)}} {
			if _, err := Check(flags, "/", "/", state.Host{}); !errors.Is(err, want) {
				t.Errorf("%d items in flags do not give %v", count, want)
			}
		}
	}
}
