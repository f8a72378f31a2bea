package hosts

import "slices"

// List is a network policy. An empty Allow allows nothing. A deny always wins,
// and a deny with no port covers every port.
type List struct{ Allow, Deny []Rule }

// Decide returns the verdict on e and the rule behind it. When no rule matches,
// e is neither allowed nor denied.
func (l List) Decide(e Endpoint) (allowed bool, rule string, denied bool) {
	for _, r := range l.Deny {
		if (r.port == 0 || r.port == e.Port) && r.matchesHost(e.Host) {
			return false, r.String(), true
		}
	}
	for _, r := range l.Allow {
		if r.Matches(e) {
			return true, r.String(), false
		}
	}
	return false, "", false
}

// AllowsName reports whether host is allowed on any port.
func (l List) AllowsName(host string) bool {
	host, err := normalise(host)
	if err != nil {
		return false
	}
	allows := func(port uint16) bool {
		allowed, _, _ := l.Decide(Endpoint{Host: host, Port: port})
		return allowed
	}
	// Port 0 stands for the ports that no rule names: only HOST:* matches it.
	return allows(0) || allows(80) || allows(443) ||
		slices.ContainsFunc(l.Allow, func(r Rule) bool { return r.matchesHost(host) && allows(r.port) })
}
