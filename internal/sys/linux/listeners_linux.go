package linux

import (
	"encoding/binary"
	"net/netip"
	"syscall"

	"golang.org/x/sys/unix"
)

// Listeners returns the inodes of the TCP sockets in this network namespace
// that might accept a connection to a local endpoint. It asks sock_diag, since
// reading /proc/net/tcp takes milliseconds.
func Listeners(endpoint netip.AddrPort) ([]uint64, error) {
	diag, err := unix.Socket(unix.AF_NETLINK, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, unix.NETLINK_SOCK_DIAG)
	if err != nil {
		return nil, err
	}
	defer Close(diag)
	var inodes []uint64
	for _, family := range []byte{unix.AF_INET, unix.AF_INET6} {
		// struct inet_diag_req_v2.
		body := make([]byte, 56)
		body[0], body[1] = family, unix.IPPROTO_TCP
		binary.NativeEndian.PutUint32(body[4:], 1<<unix.BPF_TCP_LISTEN)
		binary.BigEndian.PutUint16(body[8:], endpoint.Port())
		err := netlink(diag, unix.SOCK_DIAG_BY_FAMILY, unix.NLM_F_DUMP, body, func(reply []byte) {
			// struct inet_diag_msg.
			if len(reply) < 72 || binary.BigEndian.Uint16(reply[4:]) != endpoint.Port() {
				return
			}
			bound := netip.AddrFrom16([16]byte(reply[8:24])).Unmap()
			if family == unix.AF_INET {
				bound = netip.AddrFrom4([4]byte(reply[8:12]))
			}
			if bound == endpoint.Addr() || bound.IsUnspecified() || endpoint.Addr().IsUnspecified() {
				inodes = append(inodes, uint64(binary.NativeEndian.Uint32(reply[68:])))
			}
		})
		if err != nil {
			return nil, err
		}
	}
	return inodes, nil
}

// netlink sends one request and passes each reply's body to each, up to the
// end of a dump or an acknowledgement.
func netlink(socket int, kind, flags uint16, body []byte, each func(body []byte)) error {
	request := append(make([]byte, unix.SizeofNlMsghdr), body...)
	binary.NativeEndian.PutUint32(request, uint32(len(request)))
	binary.NativeEndian.PutUint16(request[4:], kind)
	binary.NativeEndian.PutUint16(request[6:], flags|unix.NLM_F_REQUEST)
	if _, err := unix.Write(socket, request); err != nil {
		return err
	}
	buffer := make([]byte, 8<<10)
	for {
		size, err := unix.Read(socket, buffer)
		if err != nil {
			return err
		}
		messages, err := syscall.ParseNetlinkMessage(buffer[:size])
		if err != nil {
			return err
		}
		for _, message := range messages {
			if kind := message.Header.Type; kind != unix.NLMSG_DONE && kind != unix.NLMSG_ERROR {
				each(message.Data)
			} else if errno := -int32(binary.NativeEndian.Uint32(message.Data)); errno > 0 {
				return unix.Errno(errno)
			} else {
				return nil
			}
		}
	}
}
