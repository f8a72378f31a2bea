package guest

import (
	"net/netip"
	"os"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/cordon-sandbox/cordon/internal/guest/dnsstub"
	"github.com/cordon-sandbox/cordon/internal/policy"
	"github.com/cordon-sandbox/cordon/internal/policy/hosts"
	"github.com/cordon-sandbox/cordon/internal/proto/wire"
	"github.com/cordon-sandbox/cordon/internal/sys/linux"
)

// managesNetwork reports whether the guest may add addresses to its network.
func (g *guest) managesNetwork() bool {
	return g.setup.OwnNetwork && (g.setup.Wall == wire.Mounts || g.setup.Wall == wire.Hypervisor)
}

// Wake implements deputy.Gateway. A step that fails leaves names unresolved.
func (g *guest) Wake() {
	g.gateway.waking.Do(func() {
		if !g.setup.OwnNetwork {
			return
		}
		// The deputy's own threads have given up the right to do this.
		done := make(chan struct{})
		go func() {
			defer close(done)
			// On loopback, an address makes its whole range local.
			_ = linux.AddLoopbackAddress(dnsstub.Range())
			// Resolvers refuse IPv6, literals too, where loopback's is the only such address.
			_ = linux.AddLoopbackAddress(netip.MustParsePrefix("fdc0:7d07::1/128"))
			if g.setup.Policy.Net == policy.NetAllowlist {
				g.startResolver()
			}
		}()
		<-done
	})
}

// startResolver takes on the addresses of the host's name servers, so that
// resolv.conf can stay as it is.
func (g *guest) startResolver() {
	content, _ := os.ReadFile("/etc/resolv.conf")
	servers, search := dnsstub.ParseResolvConf(string(content))
	var list hosts.List
	for _, text := range g.setup.Policy.Hosts {
		if rule, err := hosts.ParseRule(text); err == nil {
			list.Allow = append(list.Allow, rule)
		}
	}
	hostname, _ := os.Hostname()
	stub := &g.gateway.stub
	stub.Search, stub.Allowed, stub.Hostname = search, list.AllowsName, strings.ToLower(hostname)
	const dnsPort = 53
	for _, server := range append(servers, linux.Loopback4()) {
		if !server.IsLoopback() {
			_ = linux.AddLoopbackAddress(netip.PrefixFrom(server, server.BitLen()))
		}
		if fd, err := linux.Bind(netip.AddrPortFrom(server, dnsPort), unix.SOCK_DGRAM); err == nil {
			go answerQueries(os.NewFile(uintptr(fd), "dns"), stub)
		}
	}
}

func answerQueries(socket *os.File, stub *dnsstub.Stub) {
	raw, err := socket.SyscallConn()
	query := make([]byte, 1500)
	for err == nil {
		err = raw.Read(func(fd uintptr) bool {
			size, client, err := unix.Recvfrom(int(fd), query, 0)
			if reply := stub.Answer(query[:max(size, 0)]); reply != nil {
				_ = unix.Sendto(int(fd), reply, 0, client)
			}
			return err != unix.EAGAIN
		})
	}
}
