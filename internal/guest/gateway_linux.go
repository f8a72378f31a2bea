package guest

import (
	"errors"
	"net"
	"net/netip"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"github.com/cordon-sandbox/cordon/internal/guest/dnsstub"
	"github.com/cordon-sandbox/cordon/internal/proto/wire"
	"github.com/cordon-sandbox/cordon/internal/sys/linux"
	"github.com/cordon-sandbox/cordon/internal/sys/relay"
)

// gateway is the inside end of the supervisor's gateway. It connects a
// command's socket to a listener of its own, and passes the other end out.
type gateway struct {
	waking  sync.Once
	stub    dnsstub.Stub
	lastTag atomic.Uint32
	spare   chan *wire.Channel

	// mu pairs each connect with its accept.
	mu        sync.Mutex
	listeners map[netip.Addr]listener
}

type listener struct {
	fd int
	at netip.AddrPort
}

// Name implements deputy.Gateway.
func (g *guest) Name(address netip.Addr) (string, bool) { return g.gateway.stub.Name(address) }

// Connect implements deputy.Gateway.
func (g *guest) Connect(request wire.Connect, socket int, wanted func() bool) error {
	request.Tag = g.gateway.lastTag.Add(1)
	channel, err := g.takeChannel()
	if err == nil {
		err = wire.Send(channel, wire.Call{Connect: &request})
	}
	if err != nil {
		return unix.ENETDOWN
	}
	var finished, taken bool
	defer func() {
		if !taken {
			g.returnChannel(channel, finished)
		}
	}()
	reply, err := wire.Receive[wire.Reply](channel, wire.MaxToGuest)
	switch {
	case err != nil:
		return unix.ENETDOWN
	case reply.Failure != wire.Connected:
		return errnoFor(reply.Failure)
	case !wanted():
		return unix.EINTR
	}
	end, err := g.accept(socket)
	if err != nil {
		return err
	}
	if g.descriptors == nil {
		taken = true
		go carry(end, channel, wire.Call{Attached: true})
		return nil
	}
	defer linux.Close(end)
	if g.descriptors.SendNumbers(request.Tag, end) != nil || wire.Send(channel, wire.Call{Attached: true}) != nil {
		return unix.ENETDOWN
	}
	finished = true
	return nil
}

// carry takes a socket over, and after one last message joins it to channel.
func carry[M wire.Call | wire.Event](socket int, channel *wire.Channel, last M) {
	file := os.NewFile(uintptr(socket), "connection")
	conn, err := net.FileConn(file)
	if _ = file.Close(); err != nil {
		_ = channel.Close()
		return
	}
	// Join finds a channel that has failed.
	_ = wire.Send(channel, last)
	relay.Join(conn, channel)
}

func (g *guest) takeChannel() (*wire.Channel, error) {
	select {
	case channel := <-g.gateway.spare:
		return channel, nil
	default:
		return g.session.Load().OpenStream()
	}
}

// returnChannel keeps a channel whose exchange is finished for the next one.
func (g *guest) returnChannel(channel *wire.Channel, finished bool) {
	if finished {
		select {
		case g.gateway.spare <- channel:
			return
		default:
		}
	}
	_ = channel.Close()
}

func errnoFor(failure wire.Failure) unix.Errno {
	switch failure {
	case wire.Forbidden:
		return unix.EACCES
	case wire.Refused:
		return unix.ECONNREFUSED
	case wire.TimedOut:
		return unix.ETIMEDOUT
	default:
		return unix.EHOSTUNREACH
	}
}

// accept connects socket to the gateway, and returns the gateway's end.
func (g *guest) accept(socket int) (int, error) {
	g.gateway.mu.Lock()
	defer g.gateway.mu.Unlock()
	address := linux.Loopback4()
	if g.managesNetwork() {
		address = dnsstub.Range().Addr()
	}
	if only, _ := unix.GetsockoptInt(socket, unix.IPPROTO_IPV6, unix.IPV6_V6ONLY); only == 1 {
		address = netip.IPv6Loopback()
	}
	l, err := g.listenerAt(address)
	if err != nil {
		return -1, err
	}
	if err := connectNow(socket, l.at); err != nil {
		return -1, err
	}
	name, err := unix.Getsockname(socket)
	if err != nil {
		return -1, err
	}
	for deadline := time.Now().Add(time.Second); time.Now().Before(deadline); {
		end, peer, err := unix.Accept4(l.fd, unix.SOCK_CLOEXEC|unix.SOCK_NONBLOCK)
		switch {
		case err == nil && linux.Endpoint(peer) == linux.Endpoint(name):
			return end, nil
		case err == nil:
			// On the host's loopback anyone can connect, and nobody else is served.
			linux.Close(end)
		case errors.Is(err, unix.EAGAIN):
			_, _ = unix.Poll([]unix.PollFd{{Fd: int32(l.fd), Events: unix.POLLIN}}, 100)
		default:
			return -1, err
		}
	}
	return -1, unix.ENETUNREACH
}

// connectNow connects to a local endpoint, and never blocks for long.
func connectNow(socket int, to netip.AddrPort) error {
	flags, err := unix.FcntlInt(uintptr(socket), unix.F_GETFL, 0)
	if err != nil {
		return err
	}
	if flags&unix.O_NONBLOCK == 0 {
		_ = unix.SetNonblock(socket, true)
		defer func() { _ = unix.SetNonblock(socket, false) }()
	}
	if family, _ := unix.GetsockoptInt(socket, unix.SOL_SOCKET, unix.SO_DOMAIN); family == unix.AF_INET6 {
		to = netip.AddrPortFrom(netip.AddrFrom16(to.Addr().As16()), to.Port())
	}
	if err = unix.Connect(socket, linux.Sockaddr(to)); errors.Is(err, unix.EINPROGRESS) {
		_, _ = unix.Poll([]unix.PollFd{{Fd: int32(socket), Events: unix.POLLOUT}}, 1000)
		err = unix.Connect(socket, linux.Sockaddr(to))
	}
	return err
}

func (g *guest) listenerAt(address netip.Addr) (listener, error) {
	if l, found := g.gateway.listeners[address]; found {
		return l, nil
	}
	// Commands cannot bind a port this low, so none of theirs is taken.
	var port uint16
	if g.managesNetwork() {
		port = 1
	}
	fd, err := linux.Bind(netip.AddrPortFrom(address, port), unix.SOCK_STREAM)
	if err != nil {
		return listener{}, err
	}
	name, err := unix.Getsockname(fd)
	if err = errors.Join(err, unix.Listen(fd, unix.SOMAXCONN)); err != nil {
		linux.Close(fd)
		return listener{}, err
	}
	if g.gateway.listeners == nil {
		g.gateway.listeners = map[netip.Addr]listener{}
	}
	g.gateway.listeners[address] = listener{fd, linux.Endpoint(name)}
	return g.gateway.listeners[address], nil
}

// passInbound connects to a server inside, for a client of a published port.
func (g *guest) passInbound(inbound wire.Inbound, channel *wire.Channel) {
	<-g.built
	for _, address := range []netip.Addr{linux.Loopback4(), netip.IPv6Loopback()} {
		to := netip.AddrPortFrom(address, inbound.Port)
		socket, err := linux.Socket(address, unix.SOCK_STREAM)
		if err != nil {
			continue
		}
		connected := g.mediator != nil && g.mediator.Serves(to) && connectNow(socket, to) == nil
		if connected && g.descriptors == nil {
			carry(socket, channel, wire.Event{Ready: true})
			return
		}
		passed := connected && g.descriptors.SendNumbers(inbound.Tag, socket) == nil
		linux.Close(socket)
		if passed {
			_ = wire.Send(channel, wire.Event{Ready: true})
			return
		}
	}
	_ = wire.Send(channel, wire.Event{})
}
