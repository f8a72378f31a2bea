package linux

import (
	"encoding/binary"
	"net/netip"

	"golang.org/x/sys/unix"
)

// Loopback4 is 127.0.0.1.
func Loopback4() netip.Addr { return netip.AddrFrom4([4]byte{127, 0, 0, 1}) }

// Sockaddr spells an endpoint for the kernel.
func Sockaddr(endpoint netip.AddrPort) unix.Sockaddr {
	if endpoint.Addr().Is4() {
		return &unix.SockaddrInet4{Addr: endpoint.Addr().As4(), Port: int(endpoint.Port())}
	}
	return &unix.SockaddrInet6{Addr: endpoint.Addr().As16(), Port: int(endpoint.Port())}
}

// Endpoint undoes Sockaddr, with IPv4 never in IPv6 form. It is invalid for other families.
func Endpoint(address unix.Sockaddr) netip.AddrPort {
	switch address := address.(type) {
	case *unix.SockaddrInet4:
		return netip.AddrPortFrom(netip.AddrFrom4(address.Addr), uint16(address.Port))
	case *unix.SockaddrInet6:
		return netip.AddrPortFrom(netip.AddrFrom16(address.Addr).Unmap(), uint16(address.Port))
	}
	return netip.AddrPort{}
}

func familyOf(address netip.Addr) byte {
	if address.Is4() {
		return unix.AF_INET
	}
	return unix.AF_INET6
}

// Socket returns a non-blocking socket of the family of address.
func Socket(address netip.Addr, kind int) (int, error) {
	return unix.Socket(int(familyOf(address)), kind|unix.SOCK_CLOEXEC|unix.SOCK_NONBLOCK, 0)
}

// Bind returns a non-blocking socket that is bound to endpoint.
func Bind(endpoint netip.AddrPort, kind int) (int, error) {
	fd, err := Socket(endpoint.Addr(), kind)
	if err != nil {
		return -1, err
	}
	if err := unix.Bind(fd, Sockaddr(endpoint)); err != nil {
		Close(fd)
		return -1, err
	}
	return fd, nil
}

// AddLoopbackAddress gives the loopback device another address.
func AddLoopbackAddress(prefix netip.Prefix) error {
	route, err := unix.Socket(unix.AF_NETLINK, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, unix.NETLINK_ROUTE)
	if err != nil {
		return err
	}
	defer Close(route)
	const loopbackIndex = 1
	address, order := prefix.Addr().AsSlice(), binary.NativeEndian
	// struct ifaddrmsg, then one attribute.
	body := order.AppendUint32([]byte{familyOf(prefix.Addr()), byte(prefix.Bits()), unix.IFA_F_NODAD, 0}, loopbackIndex)
	body = order.AppendUint16(order.AppendUint16(body, uint16(unix.SizeofRtAttr+len(address))), unix.IFA_LOCAL)
	return netlink(route, unix.RTM_NEWADDR, unix.NLM_F_CREATE|unix.NLM_F_ACK, append(body, address...), func([]byte) {})
}
