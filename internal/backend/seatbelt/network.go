//go:build unix

package seatbelt

import (
	"strconv"

	"github.com/cordon-sandbox/cordon/internal/policy"
)

// ports are those of the host's loopback that a sandbox has been given.
type ports struct {
	// doors lead to the gateway, and host to the host's servers. Commands listen at published.
	doors, host, published []uint16
}

// debuggerPort is Node's, at which even a restrictive profile may listen.
const debuggerPort = 9229

const listens = "network-bind network-inbound"

func atPorts(side, host string, numbers []uint16) filter {
	return each(numbers, func(port uint16) filter { return named(side, host+":"+strconv.Itoa(int(port))) })
}

func (g *generator) grantNetwork() {
	switch p := g.policy; {
	case p.Net == policy.NetOff:
	case p.Profile.Restrictive():
		g.allow(listens, atPorts("local ip", "localhost", []uint16{debuggerPort}))
	case p.Net == policy.NetOpen:
		g.allow(listens, named("local ip", "*:*"))
	default:
		g.allow(listens, named("local ip", "localhost:*"))
	}
	if g.policy.Net != policy.NetOpen {
		return
	}
	g.allow("network-outbound", named("remote ip", "*:*"))
	g.allow("system-socket", allOf("(socket-domain AF_SYSTEM)", "(socket-protocol 2)"))
	g.allow("mach-lookup", named("global-name",
		"com.apple.SystemConfiguration.DNSConfiguration com.apple.SystemConfiguration.configd "+
			"com.apple.networkd com.apple.ocspd"))
}

func (g *generator) guardNetwork() {
	g.deny("network-outbound", `(remote unix-socket (path-regex #"^/"))`)
	if g.policy.Net == policy.NetOpen {
		// Any host, since "localhost" misses loopback's address in IPv6 form.
		g.deny("network-outbound", atPorts("remote tcp", "*", doorPorts()))
		g.allow("network-outbound", `(remote unix-socket (path-literal "/private/var/run/mDNSResponder"))`)
	} else {
		g.deny("network-outbound", named("remote ip", "*:*"))
	}
	for _, numbers := range [][]uint16{g.ports.doors, g.ports.host, g.ports.published} {
		g.allow("network-outbound", atPorts("remote tcp", "localhost", numbers))
	}
	g.allow("network-inbound", atPorts("local ip", "localhost", g.ports.doors))
	g.allow(listens, atPorts("local ip", "localhost", g.ports.published))

	g.allow("system-socket", "(socket-domain AF_UNIX)")
	// Without the type, macOS would refuse to link any file into a folder that allows more.
	g.allow(listens, allOf(isSocket, "(local unix-socket "+g.subpath(g.temp)+")"))
	g.allow("network-outbound", allOf(isSocket, "(remote unix-socket "+g.subpath(g.temp)+")"))
	g.allow("network-outbound", each(g.policy.Sockets, func(path string) filter {
		return "(remote unix-socket (path-literal " + g.parameter(path) + "))"
	}))
}
