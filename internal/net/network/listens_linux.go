package network

import (
	"net/netip"

	"github.com/cordon-sandbox/cordon/internal/sys/linux"
)

// hostListens asks the kernel rather than the server, which should see no
// connection before a person has allowed one.
func hostListens(port uint16) bool {
	listeners, _ := linux.Listeners(netip.AddrPortFrom(netip.IPv4Unspecified(), port))
	return len(listeners) > 0
}
