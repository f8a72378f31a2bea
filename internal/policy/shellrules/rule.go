package shellrules

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/cordon-sandbox/cordon/internal/base/hint"
)

// Profile is how tightly a command is confined. The empty value means not given.
type Profile string

// The profiles, narrowest first.
const (
	ReadOnly       Profile = "ReadOnly"
	WorkspaceWrite Profile = "WorkspaceWrite"
	Unsandboxed    Profile = "Unsandboxed"
)

// Decision is whether a command may start. The empty value means Allow.
type Decision string

// The decisions, strictest last.
const (
	Allow Decision = "allow"
	Ask   Decision = "ask"
	Deny  Decision = "deny"
)

// Rule applies to each command whose first words are Prefix.
type Rule struct {
	Prefix   []string
	Profile  Profile
	Decision Decision
}

// ParseProfile reads a profile's name in any case, with or without a dash or
// an underscore. The empty string stays empty.
func ParseProfile(name string) (Profile, error) {
	switch strings.ToLower(name) {
	case "":
		return "", nil
	case "readonly", "read-only", "read_only":
		return ReadOnly, nil
	case "workspacewrite", "workspace-write", "workspace_write":
		return WorkspaceWrite, nil
	case "unsandboxed":
		return Unsandboxed, nil
	}
	return "", hint.Wrap(fmt.Errorf("unknown rule profile %q", name), "use ReadOnly, WorkspaceWrite or Unsandboxed")
}

// ParseDecision reads a decision's name in any case. The empty string is Allow.
func ParseDecision(name string) (Decision, error) {
	switch d := Decision(strings.ToLower(name)); d {
	case "":
		return Allow, nil
	case Allow, Ask, Deny:
		return d, nil
	}
	return "", hint.Wrap(fmt.Errorf("unknown rule decision %q", name), "use allow, ask or deny")
}

// Canonical copies rules in their standard spelling, so that a misspelt deny
// is an error and not an allow.
func Canonical(rules []Rule) ([]Rule, error) {
	out := slices.Clone(rules)
	for i, r := range rules {
		if len(r.Prefix) == 0 {
			return nil, hint.Wrap(errors.New("a command rule has no prefix"),
				`give it one, such as prefix = ["git", "push"]`)
		}
		profile, err := ParseProfile(string(r.Profile))
		if err != nil {
			return nil, err
		}
		decision, err := ParseDecision(string(r.Decision))
		if err != nil {
			return nil, err
		}
		out[i] = Rule{r.Prefix, profile, decision}
	}
	return out, nil
}

// narrower returns the narrower profile. One that is not given yields.
func narrower(a, b Profile) Profile {
	if a == "" || a == Unsandboxed && b != "" || b == ReadOnly {
		return b
	}
	return a
}

// stricter returns the stricter decision.
func stricter(a, b Decision) Decision {
	if a == Allow || b == Deny {
		return b
	}
	return a
}

// Equal reports whether two rules are written alike.
func (r Rule) Equal(other Rule) bool {
	return slices.Equal(r.Prefix, other.Prefix) && r.Profile == other.Profile && r.Decision == other.Decision
}
