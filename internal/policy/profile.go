package policy

import (
	"fmt"
	"slices"
	"strings"

	"github.com/cordon-sandbox/cordon/internal/base/hint"
)

// Profile names a starting point for a policy.
type Profile string

// The profiles.
const (
	ReadOnly           Profile = "read-only"
	WorkspaceWrite     Profile = "workspace-write"
	PermissiveOpen     Profile = "permissive-open"
	PermissiveProxied  Profile = "permissive-proxied"
	RestrictiveOpen    Profile = "restrictive-open"
	RestrictiveProxied Profile = "restrictive-proxied"
	StrictOpen         Profile = "strict-open"
	StrictProxied      Profile = "strict-proxied"
)

// Profiles lists every profile.
func Profiles() []Profile {
	return []Profile{
		ReadOnly, WorkspaceWrite, PermissiveOpen, PermissiveProxied,
		RestrictiveOpen, RestrictiveProxied, StrictOpen, StrictProxied,
	}
}

// Choose finds name, in any letter case, among choices, or lists them in an error about what.
func Choose[T ~string](what, name string, choices []T) (T, error) {
	chosen := T(strings.ToLower(strings.TrimSpace(name)))
	if slices.Contains(choices, chosen) {
		return chosen, nil
	}
	names := make([]string, len(choices))
	for i, choice := range choices {
		names[i] = string(choice)
	}
	return "", hint.Wrap(fmt.Errorf("unknown %s %q", what, name), "use one of "+strings.Join(names, ", "))
}

// WritesWorkspace reports whether the workspace starts writable.
func (p Profile) WritesWorkspace() bool { return p != ReadOnly }

// Strict reports whether reads are limited to a list of folders.
func (p Profile) Strict() bool { return p == StrictOpen || p == StrictProxied }

// Restrictive reports whether .env files are hidden, .gitignore is protected
// and new user namespaces are refused.
func (p Profile) Restrictive() bool {
	return p == RestrictiveOpen || p == RestrictiveProxied || p.Strict()
}

// Net is the profile's network mode.
func (p Profile) Net() Net {
	if p == PermissiveOpen || p == RestrictiveOpen || p == StrictOpen {
		return NetOpen
	}
	return NetAllowlist
}

// NoWiderThan reports whether p allows nothing that other refuses.
func (p Profile) NoWiderThan(other Profile) bool {
	return (other.WritesWorkspace() || !p.WritesWorkspace()) &&
		(p.Strict() || !other.Strict()) &&
		(p.Restrictive() || !other.Restrictive()) &&
		p.Net().NoWiderThan(other.Net())
}

// NoWiderThan reports whether n reaches nothing that other refuses.
func (n Net) NoWiderThan(other Net) bool {
	return slices.Index(Nets(), n) <= slices.Index(Nets(), other)
}
