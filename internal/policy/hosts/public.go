package hosts

import "net/netip"

// IsPublic reports whether addr is an ordinary address on the internet. The
// ranges for documentation count as such: no network of the user's own lives
// there, and transparent proxies hand them out in place of real addresses.
func IsPublic(addr netip.Addr) bool {
	addr = Carried(addr)
	if !addr.IsGlobalUnicast() || addr.IsPrivate() || addr.Zone() != "" {
		return false
	}
	if addr.Is6() && addr.As16()[0]&0xe0 != 0x20 {
		return false // Only 2000::/3 is handed out.
	}
	for _, reserved := range [...]string{
		"0.0.0.0/8",        // this network
		"100.64.0.0/10",    // carrier-grade NAT
		"168.63.129.16/32", // Azure's host agent
		"192.0.0.0/24",     // protocol assignments
		"192.88.99.0/24",   // 6to4 relays
		"198.18.0.0/15",    // benchmarking
		"240.0.0.0/4",      // future use
		"2001::/23",        // protocol assignments, Teredo among them
	} {
		if netip.MustParsePrefix(reserved).Contains(addr) {
			return false
		}
	}
	return true
}

// Carried returns the IPv4 address that a mapped, NAT64 or 6to4 address leads
// to. Any other address comes back as it is.
func Carried(addr netip.Addr) netip.Addr {
	b := addr.As16()
	switch {
	case [12]byte(b[:12]) == [12]byte{0, 0x64, 0xff, 0x9b}:
		return netip.AddrFrom4([4]byte(b[12:]))
	case b[0] == 0x20 && b[1] == 0x02:
		return netip.AddrFrom4([4]byte(b[2:6]))
	}
	return addr.Unmap()
}
