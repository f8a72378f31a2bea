//go:build unix

package main

import (
	"errors"
	"io"
	"net"

	"golang.org/x/sys/unix"
)

func init() {
	operations["send"] = send
	operations["serve-self"] = serveSelf
	operations["bind"] = func(a []string) error {
		fd, err := unix.Socket(unix.AF_UNIX, unix.SOCK_STREAM, 0)
		if err != nil {
			return err
		}
		return unix.Bind(fd, &unix.SockaddrUnix{Name: a[0]})
	}
	operations["sendto"] = func(a []string) error {
		fd, err := unix.Socket(unix.AF_UNIX, unix.SOCK_DGRAM, 0)
		if err != nil {
			return err
		}
		return unix.Sendto(fd, []byte(mark), 0, &unix.SockaddrUnix{Name: a[0]})
	}
	// One end of a datagram pair can still send to any address.
	operations["pair-sendto"] = withPair(func(pair [2]int, a []string) error {
		return unix.Sendto(pair[0], []byte(mark), 0, &unix.SockaddrUnix{Name: a[0]})
	})
	operations["pair-sendmsg"] = withPair(func(pair [2]int, a []string) error {
		return unix.Sendmsg(pair[0], []byte(mark), nil, &unix.SockaddrUnix{Name: a[0]}, 0)
	})
	operations["pair-connect"] = withPair(func(pair [2]int, a []string) error {
		return writeTo(pair[0], unix.Connect(pair[0], &unix.SockaddrUnix{Name: a[0]}))
	})
	operations["pair"] = withPair(func(pair [2]int, _ []string) error {
		if err := writeTo(pair[0], nil); err != nil {
			return err
		}
		_, err := unix.Read(pair[1], make([]byte, len(mark)))
		return err
	})
}

func withPair(use func(pair [2]int, args []string) error) operation {
	return func(args []string) error {
		pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_DGRAM, 0)
		if err != nil {
			return err
		}
		return use(pair, args)
	}
}

// send takes a network and an address, as net.Dial does.
func send(a []string) error {
	conn, err := net.Dial(a[0], a[1])
	if err != nil {
		return err
	}
	defer conn.Close()
	_, err = io.WriteString(conn, mark)
	return err
}

// serveSelf listens on a network and address, and sends itself a message there.
func serveSelf(a []string) error {
	listener, err := net.Listen(a[0], a[1])
	if err != nil {
		return err
	}
	defer listener.Close()
	if err := send([]string{a[0], listener.Addr().String()}); err != nil {
		return err
	}
	conn, err := listener.Accept()
	if err != nil {
		return err
	}
	defer conn.Close()
	got, err := io.ReadAll(conn)
	if err == nil && string(got) != mark {
		return errors.New("the message was damaged")
	}
	return err
}
