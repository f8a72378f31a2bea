package gateway

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"net"
	"net/netip"
	"syscall"
	"time"
)

// From RFC 1928.
const (
	socksVersion  = 5
	socksNoAuth   = 0
	socksNoMethod = 0xff
	socksConnect  = 1

	socksIPv4 = 1
	socksName = 3
	socksIPv6 = 4

	socksSucceeded          = 0
	socksNotAllowed         = 2
	socksNetworkUnreachable = 3
	socksHostUnreachable    = 4
	socksConnectionRefused  = 5
	socksBadCommand         = 7
	socksBadAddressType     = 8
)

var errSOCKS = errors.New("unsupported SOCKS request")

func (g *Gateway) serveSOCKS(client net.Conn, in *bufio.Reader, process string) {
	host, port, err := socksHandshake(in, client)
	if err != nil {
		return
	}
	_ = client.SetReadDeadline(time.Time{})
	t, err := g.reach(g.life, host, port, process, false)
	if err != nil {
		_ = socksReply(client, socksCode(err)) // The connection ends either way.
		return
	}
	defer t.Cancel()
	if socksReply(client, socksSucceeded) == nil {
		t.Serve(unread(client, in))
	}
}

// socksHandshake reads up to the end of a CONNECT request, which it leaves
// unanswered. It turns down any other request itself.
func socksHandshake(in io.Reader, out io.Writer) (host string, port uint16, err error) {
	// After an error next gives zeros, so one check covers several fields.
	next := func(n byte) []byte {
		field := make([]byte, n)
		if err == nil {
			_, err = io.ReadFull(in, field)
		}
		return field
	}
	methods := next(next(2)[1])
	if err != nil {
		return "", 0, err
	}
	if bytes.IndexByte(methods, socksNoAuth) < 0 {
		_, err = out.Write([]byte{socksVersion, socksNoMethod})
		return "", 0, errors.Join(errSOCKS, err)
	}
	_, err = out.Write([]byte{socksVersion, socksNoAuth})

	head := next(4)
	switch head[3] {
	case socksIPv4:
		host = netip.AddrFrom4([4]byte(next(4))).String()
	case socksIPv6:
		host = netip.AddrFrom16([16]byte(next(16))).String()
	case socksName:
		host = string(next(next(1)[0]))
	default:
		return "", 0, errors.Join(errSOCKS, err, socksReply(out, socksBadAddressType))
	}
	port = binary.BigEndian.Uint16(next(2))
	if head[0] != socksVersion || head[1] != socksConnect {
		return "", 0, errors.Join(errSOCKS, err, socksReply(out, socksBadCommand))
	}
	return host, port, err
}

func socksReply(out io.Writer, code byte) error {
	_, err := out.Write([]byte{socksVersion, code, 0, socksIPv4, 0, 0, 0, 0, 0, 0})
	return err
}

func socksCode(err error) byte {
	switch {
	case errors.Is(err, ErrRefused):
		return socksNotAllowed
	case errors.Is(err, syscall.ECONNREFUSED):
		return socksConnectionRefused
	case errors.Is(err, syscall.ENETUNREACH):
		return socksNetworkUnreachable
	}
	return socksHostUnreachable
}
