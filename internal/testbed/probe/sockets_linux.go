package main

import (
	"net/netip"

	"golang.org/x/sys/unix"
)

func init() {
	// TCP Fast Open connects with no call to connect.
	operations["fast-open"] = func(a []string) error {
		address, err := netip.ParseAddrPort(a[0])
		if err != nil {
			return err
		}
		fd, err := unix.Socket(unix.AF_INET, unix.SOCK_STREAM, 0)
		if err != nil {
			return err
		}
		to := unix.SockaddrInet4{Addr: address.Addr().As4(), Port: int(address.Port())}
		return unix.Sendto(fd, []byte(mark), unix.MSG_FASTOPEN, &to)
	}
}
