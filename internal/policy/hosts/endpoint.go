package hosts

import (
	"errors"
	"fmt"
	"net/netip"
	"strconv"
	"strings"

	"github.com/cordon-sandbox/cordon/internal/base/hint"
)

const (
	localhost = "localhost"
	maxName   = 253
	maxLabel  = 63
)

// Endpoint is the far end of a connection. Host is a normalised name, or an IP
// literal without brackets, so that what is checked is what is dialled.
type Endpoint struct {
	Host string
	Port uint16
}

// NewEndpoint normalises host. It refuses any spelling that two programs might
// read differently.
func NewEndpoint(host string, port uint16) (Endpoint, error) {
	normal, err := normalise(host)
	if err == nil && port == 0 {
		err = errPort("0")
	}
	if err != nil {
		return Endpoint{}, fmt.Errorf("host %q: %w", shown(host), err)
	}
	return Endpoint{Host: normal, Port: port}, nil
}

// ParseEndpoint reads HOST, HOST:PORT or a URL. defaultPort applies when text
// has neither a port nor a scheme that implies one.
func ParseEndpoint(text string, defaultPort uint16) (Endpoint, error) {
	scheme, authority := cutURL(text)
	host, portText, hasPort := cutPort(authority)
	port := defaultPort
	if hasPort {
		var err error
		if port, err = parsePort(portText); err != nil {
			return Endpoint{}, fmt.Errorf("host %q: %w", shown(text), err)
		}
	} else if implied := schemePort(scheme); implied != 0 {
		port = implied
	}
	return NewEndpoint(host, port)
}

// String returns host:port, with brackets around an IPv6 address.
func (e Endpoint) String() string { return bracket(e.Host) + ":" + strconv.Itoa(int(e.Port)) }

// Addr returns the host's address, if it is a literal.
func (e Endpoint) Addr() (netip.Addr, bool) {
	addr, err := netip.ParseAddr(e.Host)
	return addr, err == nil
}

// IsLocal reports whether e names the machine that connects to it.
func (e Endpoint) IsLocal() bool {
	if addr, ok := e.Addr(); ok {
		return addr.IsLoopback() || addr.IsUnspecified()
	}
	return e.Host == localhost || strings.HasSuffix(e.Host, "."+localhost)
}

func normalise(host string) (string, error) {
	literal := host
	if strings.HasPrefix(host, "[") && strings.HasSuffix(host, "]") && strings.Contains(host, ":") {
		literal = host[1 : len(host)-1]
	}
	addr, err := netip.ParseAddr(literal)
	switch {
	case err != nil:
		return normaliseName(host)
	case addr.Zone() != "":
		return "", hint.Wrap(errors.New("the address has a zone"), "leave out the part from % on")
	}
	return addr.Unmap().String(), nil
}

func normaliseName(host string) (string, error) {
	// Before lower-casing, which turns the Kelvin sign into an ASCII k.
	if strings.ContainsFunc(host, func(r rune) bool { return r > 0x7f }) {
		return "", hint.Wrap(errors.New("the name is not ASCII"), "write it in punycode, such as xn--bcher-kva.example")
	}
	name := strings.ToLower(strings.TrimSuffix(host, "."))
	valid := len(name) <= maxName
	for label := range strings.SplitSeq(name, ".") {
		valid = valid && isLabel(label)
	}
	if !valid {
		return "", hint.Wrap(errors.New("not a host name or an address"),
			"write a name such as example.com, or an address such as 192.0.2.1")
	}
	if isNumber(name[strings.LastIndexByte(name, '.')+1:]) {
		return "", hint.Wrap(errors.New("an ambiguous spelling of an address"),
			"write four decimal numbers, such as 192.0.2.1")
	}
	return name, nil
}

// isLabel accepts underscores, which container and service names often have.
func isLabel(label string) bool {
	return label != "" && len(label) <= maxLabel && label[0] != '-' &&
		strings.Trim(label, "abcdefghijklmnopqrstuvwxyz0123456789-_") == ""
}

// isNumber reports whether inet_aton could take label for part of an address.
func isNumber(label string) bool {
	if digits, ok := strings.CutPrefix(label, "0x"); ok {
		return strings.Trim(digits, "0123456789abcdef") == ""
	}
	return strings.Trim(label, "0123456789") == ""
}
