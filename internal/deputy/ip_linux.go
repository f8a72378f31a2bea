package deputy

import (
	"encoding/binary"
	"errors"
	"net/netip"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/cordon-sandbox/cordon/internal/linux"
	"github.com/cordon-sandbox/cordon/internal/policy"
)

// sharesClosedNetwork reports whether the deputy alone keeps commands off the
// host's network, as they have no network namespace.
func (d *Deputy) sharesClosedNetwork() bool {
	return !d.hasMounts() && d.setup.Policy.Net != policy.NetOpen
}

// ip returns the part of an Internet address that holds the IP, or nil.
func (a address) ip() []byte {
	switch {
	case a.family() == unix.AF_INET && len(a) >= unix.SizeofSockaddrInet4:
		return a[4:8]
	case a.family() == unix.AF_INET6 && len(a) >= 24:
		return a[8:24]
	}
	return nil
}

func (a address) endpoint() (netip.AddrPort, bool) {
	ip, valid := netip.AddrFromSlice(a.ip())
	if !valid {
		return netip.AddrPort{}, false
	}
	return netip.AddrPortFrom(ip.Unmap(), binary.BigEndian.Uint16(a[2:])), true
}

func isLocal(ip netip.Addr) bool { return ip.IsLoopback() || ip.IsUnspecified() }

func (c *call) connectIP(socket int, to address) error {
	if !c.sharesClosedNetwork() {
		return c.dial(socket, to)
	}
	endpoint, valid := to.endpoint()
	switch {
	case !valid:
		return unix.EINVAL
	case !isLocal(endpoint.Addr()):
		return unix.ENETUNREACH
	case !c.ownsListener(endpoint):
		return unix.ECONNREFUSED
	}
	return c.dial(socket, to)
}

// ownsListener reports whether only the sandbox's own servers could take a
// connection to a local endpoint.
func (c *call) ownsListener(endpoint netip.AddrPort) bool {
	listeners, err := linux.Listeners(endpoint)
	return err == nil && len(listeners) > 0 &&
		!slices.ContainsFunc(listeners, func(inode uint64) bool { return !c.own.listeners[inode] })
}

// bindLoopback keeps a server that asks for every address off the host's network.
func (c *call) bindLoopback(socket int, at address) error {
	if endpoint, valid := at.endpoint(); valid && endpoint.Addr().IsUnspecified() {
		loopback := netip.AddrFrom4([4]byte{127, 0, 0, 1})
		if at.family() == unix.AF_INET {
			copy(at.ip(), loopback.AsSlice())
		} else {
			// Clients of a dual-stack server most often dial 127.0.0.1.
			if only, _ := unix.GetsockoptInt(socket, unix.IPPROTO_IPV6, unix.IPV6_V6ONLY); only != 0 {
				loopback = netip.IPv6Loopback()
			}
			wide := loopback.As16()
			copy(at.ip(), wide[:])
		}
	}
	return at.use(unix.SYS_BIND, socket)
}

// errListening stands for a second listen, which would only change the backlog.
var errListening = errors.New("already listening")

// listen lets only loopback through where the network is the host's, and closed.
func listen(c *call) action {
	return func() error {
		socket, err := c.socket(errListening)
		if errors.Is(err, errListening) {
			return nil
		} else if err != nil {
			return err
		}
		at, err := boundAddress(socket)
		if endpoint, isIP := at.endpoint(); err == nil && isIP && c.sharesClosedNetwork() {
			if endpoint.Port() == 0 {
				err = c.bindLoopback(socket, at)
			}
			at, _ = boundAddress(socket)
			if endpoint, _ = at.endpoint(); err == nil && !endpoint.Addr().IsLoopback() {
				err = unix.EACCES
			}
			c.own.listeners[inodeOf(socket)] = true
		}
		if err != nil {
			return err
		}
		return c.settle(socket, unix.Listen(socket, c.number(1)))
	}
}

func boundAddress(socket int) (address, error) {
	bound, err := unix.Getsockname(socket)
	switch bound := bound.(type) {
	case *unix.SockaddrInet4:
		return ipAddress(netip.AddrPortFrom(netip.AddrFrom4(bound.Addr), uint16(bound.Port))), nil
	case *unix.SockaddrInet6:
		return ipAddress(netip.AddrPortFrom(netip.AddrFrom16(bound.Addr), uint16(bound.Port))), nil
	}
	return nil, err
}

func ipAddress(endpoint netip.AddrPort) address {
	family, size := uint16(unix.AF_INET6), unix.SizeofSockaddrInet6
	if endpoint.Addr().Is4() {
		family, size = unix.AF_INET, unix.SizeofSockaddrInet4
	}
	a := make(address, size)
	binary.NativeEndian.PutUint16(a, family)
	binary.BigEndian.PutUint16(a[2:], endpoint.Port())
	copy(a.ip(), endpoint.Addr().AsSlice())
	return a
}
