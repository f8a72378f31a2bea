//go:build unix

package main

import (
	"fmt"
	"io"
	"net"
	"os"
	"slices"
	"strconv"
	"time"
)

// The benchmark's clients take HOST:PORT and a count. Its server reads a number
// on a line, and sends that many bytes.
func init() {
	operations["load-bulk"] = load(func(server *net.TCPAddr, size int) error {
		return printMedian(1, func() error { return fetchOnce(server, size) })
	})
	operations["load-connect"] = load(func(server *net.TCPAddr, count int) error {
		return printMedian(count, func() error { return fetchOnce(server, 1) })
	})
	operations["load-hold"] = load(keepOpen)
}

func load(use func(server *net.TCPAddr, count int) error) operation {
	return func(a []string) error {
		server, err := net.ResolveTCPAddr("tcp4", a[0])
		if err != nil {
			return err
		}
		count, err := strconv.Atoi(a[1])
		if err != nil {
			return err
		}
		return use(server, count)
	}
}

func printMedian(count int, work func() error) error {
	times := make([]time.Duration, count)
	for i := range times {
		began := time.Now()
		if err := work(); err != nil {
			return err
		}
		times[i] = time.Since(began)
	}
	slices.Sort(times)
	fmt.Println(times[count/2])
	return nil
}

// fetch opens a connection, reads size bytes and leaves it open.
func fetch(server *net.TCPAddr, size int) (net.Conn, error) {
	conn, err := net.DialTCP("tcp", nil, server)
	if err != nil {
		return nil, err
	}
	_, err = fmt.Fprintln(conn, size)
	for buffer := make([]byte, min(size, 256<<10)); size > 0 && err == nil; {
		var n int
		n, err = conn.Read(buffer)
		size -= n
	}
	return conn, err
}

func fetchOnce(server *net.TCPAddr, size int) error {
	conn, err := fetch(server, size)
	if err != nil {
		return err
	}
	return conn.Close()
}

// keepOpen holds connections open until its input ends. Each has carried data, so
// whatever buffers that takes are there.
func keepOpen(server *net.TCPAddr, count int) error {
	for range count {
		conn, err := fetch(server, 64<<10)
		if err != nil {
			return err
		}
		defer conn.Close()
	}
	fmt.Println("holding")
	_, err := io.Copy(io.Discard, os.Stdin)
	return err
}
