//go:build unix

package gateway

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/netip"
	"os"
	"os/exec"
	"testing"
)

// TestMain lets the test binary play a proxy, and a Cordon that starts one.
func TestMain(m *testing.M) {
	address := os.Getenv("TEST_PROXY_ADDRESS")
	switch os.Getenv("TEST_PROXY_ROLE") {
	case "proxy":
		for l := must(net.Listen("tcp", address)); ; {
			go echo(must(l.Accept()))
		}
	case "cordon":
		_, stop, err := startProxy(address)
		fmt.Println(err)
		_, _ = io.ReadAll(os.Stdin)
		stop()
	default:
		os.Exit(m.Run())
	}
}

func startProxy(address string) (<-chan error, func(), error) {
	self, _ := os.Executable()
	return StartProxyCommand(context.Background(), `"$SELF" & wait`, netip.MustParseAddrPort(address).Port(),
		[]string{"SELF=" + self, "TEST_PROXY_ROLE=proxy", "TEST_PROXY_ADDRESS=" + address}, io.Discard)
}

func freeAddress() string {
	l := must(net.Listen("tcp", "127.0.0.1:0"))
	defer l.Close()
	return l.Addr().String()
}

// endsProxy fails unless end makes the proxy at address drop a connection.
func endsProxy(t *testing.T, address string, end func()) {
	conn := must(net.Dial("tcp", address))
	defer conn.Close()
	end()
	if _, err := conn.Read(make([]byte, 1)); err == nil {
		t.Error("the proxy lives on")
	}
}

func TestStopEndsTheProxyCommand(t *testing.T) {
	address := freeAddress()
	exited, stop, err := startProxy(address)
	check(t, err)
	defer stop()
	_, _, err = startProxy(address)
	contains(t, fmt.Sprint(err), "already in use")
	endsProxy(t, address, stop)
	contains(t, fmt.Sprint(<-exited), "ended")
}

func TestTheProxyCommandDiesWithCordon(t *testing.T) {
	address := freeAddress()
	cordon := exec.Command(os.Args[0])
	cordon.Env = []string{"TEST_PROXY_ROLE=cordon", "TEST_PROXY_ADDRESS=" + address}
	defer must(cordon.StdinPipe()).Close()
	out := must(cordon.StdoutPipe())
	check(t, cordon.Start())
	_, err := out.Read(make([]byte, 1))
	check(t, err)
	endsProxy(t, address, func() {
		check(t, cordon.Process.Kill())
		_ = cordon.Wait()
	})
}

func TestAProxyCommandThatFails(t *testing.T) {
	_, _, err := StartProxyCommand(t.Context(), `[ "$PWD" = / ] && exit 3`, netip.MustParseAddrPort(freeAddress()).Port(), nil, io.Discard)
	contains(t, fmt.Sprint(err), "exit status 3")
}
