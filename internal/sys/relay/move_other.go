//go:build !linux

package relay

import "net"

func move(dst, src net.Conn) (int64, error) { return copyBuffered(dst, src) }
