//go:build unix

package seatbelt

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"net/netip"
	"os"
	"slices"

	"github.com/cordon-sandbox/cordon/internal/base/hint"
	"github.com/cordon-sandbox/cordon/internal/plan/config"
	"github.com/cordon-sandbox/cordon/internal/proto/wire"
)

// All sandboxes share the host's loopback. Their doors come from one range, so
// that a profile with an open network can still refuse every door but its own.
const (
	firstDoor = 46720
	doorCount = 256
)

func doorPorts() []uint16 {
	numbers := make([]uint16, doorCount)
	for i := range numbers {
		numbers[i] = uint16(firstDoor + i)
	}
	return numbers
}

// sortPorts tells the gateway's services among doors from the host's ports, which need none.
func sortPorts(doors, publish []string) (services []string, given ports, err error) {
	for _, door := range doors {
		at, err := netip.ParseAddrPort(door)
		if err != nil {
			return nil, ports{}, err
		}
		if at.Addr() == wire.ServiceAddress() {
			services = append(services, door)
		} else {
			given.host = append(given.host, at.Port())
		}
	}
	for _, text := range publish {
		port, err := config.ParsePublish(text)
		if err != nil {
			return nil, ports{}, err
		}
		given.published = append(given.published, port.Inside)
	}
	for _, port := range slices.Concat(given.host, given.published) {
		if slices.Contains(doorPorts(), port) {
			return nil, ports{}, hint.Wrap(fmt.Errorf("port %d may lead to another sandbox's proxy", port),
				fmt.Sprintf("use a port outside %d to %d", firstDoor, firstDoor+doorCount-1))
		}
	}
	return services, given, nil
}

// openDoors listens at count free ports of the range. The guest inherits the
// listeners, so nobody can take a port between the choice and the start.
func openDoors(count int) (listeners []*os.File, numbers []uint16, err error) {
	for _, i := range rand.Perm(doorCount) {
		if len(listeners) == count {
			break
		}
		listener, listenErr := net.ListenTCP("tcp4", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1), Port: firstDoor + i})
		if err = listenErr; err != nil {
			continue
		}
		file, fileErr := listener.File()
		if _, err = listener.Close(), fileErr; err == nil {
			listeners, numbers = append(listeners, file), append(numbers, uint16(firstDoor+i))
		}
	}
	if len(listeners) == count {
		return listeners, numbers, nil
	}
	closeAll(listeners)
	tooFew := fmt.Errorf("too few of the ports %d to %d are free for the proxy", firstDoor, firstDoor+doorCount-1)
	return nil, nil, hint.Wrap(errors.Join(tooFew, err),
		"stop some sandboxes; `cordon ls` lists the kept ones")
}

func closeAll(files []*os.File) {
	for _, file := range files {
		_ = file.Close()
	}
}
