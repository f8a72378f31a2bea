package hosts

import (
	"fmt"
	"net/netip"
	"strings"

	"github.com/cordon-sandbox/cordon/internal/base/hint"
)

// ParsePin reads NAME:IP, which fixes the address of a name.
func ParsePin(text string) (name string, ip netip.Addr, err error) {
	name, literal, _ := strings.Cut(strings.TrimSpace(text), ":")
	host, _ := normalise(literal)
	ip, ok := Endpoint{Host: host}.Addr()
	if !ok {
		return "", netip.Addr{}, hint.Wrap(fmt.Errorf("pinned host %q: no address follows the name", shown(text)),
			"write NAME:IP, such as db.internal:10.0.0.5")
	}
	if name, err = normaliseName(name); err != nil {
		return "", netip.Addr{}, fmt.Errorf("pinned host %q: %w", shown(text), err)
	}
	return name, ip, nil
}
