//go:build unix

package guest

import (
	"fmt"
	"net"
	"net/netip"

	"github.com/cordon-sandbox/cordon/internal/relay"
	"github.com/cordon-sandbox/cordon/internal/wire"
)

// openDoors listens where commands expect the gateway's services, for a
// sandbox in which no connect can be paused and sent there.
func (g *guest) openDoors() error {
	for _, door := range g.setup.Doors {
		at, err := netip.ParseAddrPort(door)
		if err != nil {
			return err
		}
		listener, err := net.ListenTCP("tcp4", net.TCPAddrFromAddrPort(at))
		if err != nil {
			return fmt.Errorf("opening the way to the gateway: %w", err)
		}
		go g.keepDoor(listener, at)
	}
	return nil
}

func (g *guest) keepDoor(listener net.Listener, at netip.AddrPort) {
	for {
		client, err := listener.Accept()
		if err != nil {
			return
		}
		go g.passOut(client, at)
	}
}

func (g *guest) passOut(client net.Conn, to netip.AddrPort) {
	// Nothing tells whose connection this is, so its questions go to the newest command.
	request := wire.Connect{Exec: g.newest.Load(), Host: to.Addr().String(), Port: to.Port(), Process: "a program", Patient: true}
	channel, err := wire.Open(g.session, wire.Call{Connect: &request})
	if err != nil {
		relay.Reset(client)
		return
	}
	if reply, err := wire.Receive[wire.Reply](channel, wire.MaxToGuest); err != nil || reply.Failure != wire.Connected ||
		wire.Send(channel, wire.Call{Attached: true}) != nil {
		relay.Reset(client)
		_ = channel.Close()
		return
	}
	relay.Join(client, channel)
}
