//go:build unix

package kit

import (
	"net/url"
	"slices"

	"github.com/cordon-sandbox/cordon/internal/policy"
)

// warnOfUngatedCalls speaks up where the model's replies would not pass the broker.
func (s *Session) warnOfUngatedCalls() {
	set := s.in.Settings
	if len(slices.Concat(s.Adds.Secrets, set.Secrets, set.AllowRequests, set.DenyRequests)) > 0 {
		return
	}
	hasRules := len(set.Rules)+len(set.UntrustedRules) > 0
	aboutModels := len(set.ExcludeTools)+len(set.OnlyTools) > 0 || set.Checkpoints
	provider, err := url.Parse(s.keyless)
	switch open := set.EffectiveNet() == policy.NetOpen; {
	// With tool lists or checkpoints, any command on an open network is warned.
	case open && hasRules && !aboutModels:
		s.Warnings = append(s.Warnings, "an open network is unfiltered, "+
			"so the command rules do not hold for the agent's tool calls; use --net allowlist")
	case !open && (hasRules || aboutModels) && err == nil && provider.Host != "":
		s.Warnings = append(s.Warnings, "the provider takes no key, "+
			"so no tool call is checked or gets a checkpoint; add --allow-request '* "+provider.Host+"'")
	}
}
