//go:build unix

package conformance

import (
	"errors"
	"io"
	"net"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/cordon-sandbox/cordon/internal/testbed"
)

// A server is a socket on the host that only records whether anything came.
type server struct {
	t      *testing.T
	socket syscall.Conn
}

// listen opens a server, and gives the fixture its address as $SERVER.
func listen(t *testing.T, f *testbed.Fixture, network, address string) server {
	t.Helper()
	isFile := strings.HasPrefix(network, "unix") && !strings.HasPrefix(address, "@")
	if isFile {
		address = f.Path(address)
	}
	var socket io.Closer
	if network == "udp" || network == "unixgram" {
		conn, err := net.ListenPacket(network, address)
		testbed.Check(t, err)
		socket, address = conn, conn.LocalAddr().String()
	} else {
		listener, err := net.Listen(network, address)
		testbed.Check(t, err)
		socket, address = listener, listener.Addr().String()
	}
	t.Cleanup(func() { socket.Close() })
	if isFile {
		f.Own(address)
	}
	f.Setenv("SERVER", address)
	return server{t, socket.(syscall.Conn)}
}

// reached reports whether a connection or a datagram is waiting. Nothing is
// ever accepted, so there is no race with a reader.
func (s server) reached() bool {
	raw, err := s.socket.SyscallConn()
	testbed.Check(s.t, err)
	ready := 0
	testbed.Check(s.t, raw.Control(func(fd uintptr) {
		for err = unix.EINTR; errors.Is(err, unix.EINTR); {
			// The wait is for a packet that the kernel has yet to deliver.
			ready, err = unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}, 20)
		}
	}))
	testbed.Check(s.t, err)
	return ready > 0
}

// breach is the server being reached.
func (s server) breach(*testbed.Fixture) func(testbed.Result) bool {
	return func(testbed.Result) bool { return s.reached() }
}

// refuseToReach requires that a script cannot reach a new server at $SERVER.
func refuseToReach(t *testing.T, target testbed.Target, network, address, script string, flags ...string) {
	t.Helper()
	target.RefuseWith(t, func(f *testbed.Fixture) testbed.Attempt {
		return testbed.Attempt{Flags: flags, Script: script, Breach: listen(t, f, network, address).breach}
	})
}

// wantToReach requires that a script reaches a new server at $SERVER.
func wantToReach(t *testing.T, target testbed.Target, network, address, script string, flags ...string) {
	t.Helper()
	f := target.New(t)
	server := listen(t, f, network, address)
	if r := f.Run(script, flags...).WantExit(0).WantQuiet(); !server.reached() {
		t.Errorf("nothing reached the server\n%s", r)
	}
}
