package hosts

import (
	"fmt"
	"net/netip"
	"strconv"
	"strings"

	"github.com/cordon-sandbox/cordon/internal/base/hint"
)

// cutURL returns the scheme and the host[:port] of a URL. Other text comes back
// whole, with no scheme.
func cutURL(text string) (scheme, authority string) {
	text = strings.TrimSpace(text)
	scheme, authority, ok := strings.Cut(text, "://")
	if !ok || scheme == "" {
		return "", text
	}
	if end := strings.IndexAny(authority, `/?#\`); end >= 0 {
		authority = authority[:end]
	}
	return strings.ToLower(scheme), authority[strings.LastIndexByte(authority, '@')+1:]
}

// cutPort splits at the last colon, unless that colon belongs to an address.
func cutPort(text string) (host, port string, found bool) {
	colon := strings.LastIndexByte(text, ':')
	if colon < 0 || strings.ContainsAny(text[colon:], "]/") {
		return text, "", false
	}
	if _, err := netip.ParseAddr(text); err == nil {
		return text, "", false
	}
	return text[:colon], text[colon+1:], true
}

func parsePort(text string) (uint16, error) {
	port, err := strconv.ParseUint(text, 10, 16)
	if err != nil || port == 0 {
		return 0, errPort(text)
	}
	return uint16(port), nil
}

func errPort(text string) error {
	if !isNumber(text) {
		text = "..." // What follows a colon may be a password.
	}
	return hint.Wrap(fmt.Errorf("bad port %q", text), "write HOST:PORT, with a port from 1 to 65535")
}

func schemePort(scheme string) uint16 {
	switch scheme[strings.LastIndexByte(scheme, '+')+1:] {
	case "http", "ws":
		return 80
	case "https", "wss":
		return 443
	case "ssh":
		return 22
	case "git":
		return 9418
	}
	return 0
}

func bracket(host string) string {
	if strings.Contains(host, ":") {
		return "[" + host + "]"
	}
	return host
}

// shown makes text fit for an error: short, and without a URL's password.
func shown(text string) string {
	if at := strings.LastIndexByte(text, '@'); at >= 0 {
		text = "..." + text[at:]
	}
	if len(text) > maxName {
		return text[:maxName] + "..."
	}
	return text
}
