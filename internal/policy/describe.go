package policy

import (
	"slices"

	"github.com/cordon-sandbox/cordon/internal/base/paths"
)

// Reason names the rule behind a decision.
func (p *Policy) Reason(d Decision) string {
	switch {
	case d.Cause == Secret || d.Cause == Hidden || d.Cause == Protected:
		return string(d.Cause) + ": " + d.Root
	case d.Rule.Origin == "":
		return "not granted"
	case d.Rule.Path == "":
		return d.Rule.Origin
	case d.Rule.Writable:
		return "writable: " + d.Rule.Path + " (" + d.Rule.Origin + ")"
	}
	return "read-only: " + d.Rule.Path + " (" + d.Rule.Origin + ")"
}

// Fix names the flag that would lift a refusal by granting unit.
func (p *Policy) Fix(op Op, d Decision, unit string) string {
	shown := paths.ForShell(unit, p.Home)
	switch {
	case op == Connect:
		return "--socket " + shown
	case d.Rule.Origin == ReadOnlyMount:
		return "end the --mount with :rw"
	case d.Cause == Hidden && slices.Contains(p.Hide, EscapeGlob(unit)):
		return "remove --hide " + paths.ForShell(d.Root, p.Home)
	case d.Cause == NotGranted && d.Rule.Source == User && d.Rule.Path == unit:
		return "--write " + shown + " in place of --read"
	}
	return "--" + string(op) + " " + shown
}
