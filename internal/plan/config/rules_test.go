//go:build unix

package config

import (
	"reflect"
	"testing"

	"github.com/cordon-sandbox/cordon/internal/policy/shellrules"
)

var pushRule = []shellrules.Rule{{Prefix: []string{"git", "push"}, Profile: shellrules.WorkspaceWrite, Decision: shellrules.Ask}}

const pushTable = "[[rules]]\nprefix = ['git', 'push']\nprofile = 'WorkspaceWrite'\ndecision = 'ask'"

func TestRuleSpellings(t *testing.T) {
	for _, content := range []string{
		pushTable,
		"[[rules]]\ndecision = 'ASK'\nprofile = 'workspace-write'\nprefix = 'git push'",
		"rules = [{prefix = ['git push'], profile = 'WorkspaceWrite', decision = 'ask'}]",
	} {
		f := newFixture(t)
		f.write(f.userFile, content)
		f.want(Settings{}, Settings{Rules: pushRule})
	}
}

func TestBadRulesAreRefused(t *testing.T) {
	for content, cause := range map[string]string{
		"[[rules]]\ndecision = 'deny'":                     "needs a prefix",
		"[[rules]]\nprefix = []":                           "needs a prefix",
		"[[rules]]\nprefix = ['git', 1]":                   "needs a prefix",
		"[[rules]]\nprefix = 'rm'\ndecision = 'denny'":     "denny",
		"[[rules]]\nprefix = 'rm'\ndecision = ['deny']":    "decision",
		"[[rules]]\nprefix = 'rm'\ndecision = false":       "decision",
		"[[rules]]\nprefix = 'rm'\nprofile = 'wide'":       "wide",
		"[[rules]]\nprefix = 'rm'\nprofile = ['ReadOnly']": "profile",
		"[[rules]]\nprefix = 'rm'\nnet = 'open'":           "unknown key",
		"rules = ['rm']":                                   "expected tables",
	} {
		t.Run(content, func(t *testing.T) {
			f := newFixture(t)
			f.write(f.userFile, content)
			f.wantRefused(Settings{}, cause)
		})
	}
}

func TestUntrustedRulesAreKeptApart(t *testing.T) {
	f := newFixture(t)
	f.write(f.projectFile, pushTable)
	if got := f.load(Settings{}); len(got.Rules) > 0 || !reflect.DeepEqual(got.UntrustedRules, pushRule) || len(got.Ignored) == 0 {
		t.Errorf("before trust: %+v", got)
	}
	f.trust()
	if got := f.load(Settings{}); !reflect.DeepEqual(got.Rules, pushRule) || len(got.UntrustedRules) > 0 {
		t.Errorf("after trust: %+v", got)
	}
}
