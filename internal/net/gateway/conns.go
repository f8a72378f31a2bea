package gateway

import (
	"bufio"
	"bytes"
	"errors"
	"net"
	"time"

	"github.com/cordon-sandbox/cordon/internal/sys/relay"
)

// replayConn is a connection with bytes that were read too early put back.
type replayConn struct {
	net.Conn
	early []byte
}

// unread puts back what in has buffered. If that is nothing, conn stays bare
// and can be spliced.
func unread(conn net.Conn, in *bufio.Reader) net.Conn {
	early, _ := in.Peek(in.Buffered())
	if len(early) == 0 {
		return conn
	}
	return &replayConn{Conn: conn, early: bytes.Clone(early)}
}

func (c *replayConn) Read(p []byte) (int, error) {
	if len(c.early) == 0 {
		return c.Conn.Read(p)
	}
	n := copy(p, c.early)
	c.early = c.early[n:]
	return n, nil
}

func (c *replayConn) CloseWrite() error {
	relay.CloseWrite(c.Conn)
	return nil
}

func (c *replayConn) SetLinger(seconds int) error {
	if tcp, ok := c.Conn.(*net.TCPConn); ok {
		return tcp.SetLinger(seconds)
	}
	return nil
}

// duplex is an end of an in-memory connection that, unlike net.Pipe, can be
// half closed. The embedded pipe is the one it reads.
type duplex struct {
	net.Conn
	out net.Conn
}

func newDuplex() (near, far net.Conn) {
	nearIn, farOut := net.Pipe()
	farIn, nearOut := net.Pipe()
	return duplex{nearIn, nearOut}, duplex{farIn, farOut}
}

func (d duplex) Write(p []byte) (int, error)        { return d.out.Write(p) }
func (d duplex) CloseWrite() error                  { return d.out.Close() }
func (d duplex) Close() error                       { return errors.Join(d.out.Close(), d.Conn.Close()) }
func (d duplex) SetWriteDeadline(t time.Time) error { return d.out.SetWriteDeadline(t) }

func (d duplex) SetDeadline(t time.Time) error {
	return errors.Join(d.SetReadDeadline(t), d.SetWriteDeadline(t))
}
