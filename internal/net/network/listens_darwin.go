package network

import (
	"errors"
	"net"
	"strconv"
	"syscall"
)

// hostListens tries the port itself, so that the server sees no connection
// before a person has allowed one.
func hostListens(port uint16) bool {
	listener, err := net.Listen("tcp4", "127.0.0.1:"+strconv.Itoa(int(port)))
	if err == nil {
		_ = listener.Close()
	}
	return errors.Is(err, syscall.EADDRINUSE)
}
