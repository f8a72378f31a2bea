// Package relay joins two connections so that neither end can tell.
package relay

import (
	"errors"
	"io"
	"net"
	"sync/atomic"
	"time"
)

// drainTime is how long a peer gets to take the last bytes of one that failed.
const drainTime = 5 * time.Second

// errWrite marks a failure of the receiving side.
var errWrite = errors.New("the receiver has gone")

// Join copies both ways until both have ended, then closes a and b. It returns
// how many bytes went from a to b, and from b to a.
//
// The end of one direction is passed on with CloseWrite. A connection without
// that method must, as a yamux stream does, go on reading after Close. A
// failure is passed on as a reset, so that it is not mistaken for the end.
func Join(a, b net.Conn) (sent, received int64) {
	var failed atomic.Bool
	done := make(chan struct{})
	go func() {
		defer close(done)
		received = forward(a, b, &failed)
	}()
	sent = forward(b, a, &failed)
	<-done
	if failed.Load() {
		Reset(a)
		Reset(b)
	} else {
		a.Close()
		b.Close()
	}
	return sent, received
}

func forward(dst, src net.Conn, failed *atomic.Bool) int64 {
	n, err := move(dst, src)
	switch {
	case errors.Is(err, errWrite):
		// What dst said before it went, such as "request too large", is still
		// on its way in the other direction.
		failed.Store(true)
		_ = src.SetWriteDeadline(time.Now().Add(drainTime))
		_ = dst.SetReadDeadline(time.Now().Add(drainTime))
	case err != nil:
		failed.Store(true)
		Reset(dst)
		Reset(src)
	case !failed.Load():
		CloseWrite(dst)
	}
	return n
}

// CloseWrite ends the writing half of conn, in the way that Join does.
func CloseWrite(conn net.Conn) {
	if half, ok := conn.(interface{ CloseWrite() error }); ok {
		_ = half.CloseWrite() // A peer that has gone shows up in the other direction.
		return
	}
	conn.Close()
}

// Reset closes conn so that its peer sees a failure, if the transport can say so.
func Reset(conn net.Conn) {
	if tcp, ok := conn.(interface{ SetLinger(int) error }); ok {
		_ = tcp.SetLinger(0)
	}
	// Close alone does not wake the reader of a multiplexed stream.
	_ = conn.SetDeadline(time.Unix(1, 0))
	conn.Close()
}

func ignoreEOF(err error) error {
	if errors.Is(err, io.EOF) {
		return nil
	}
	return err
}
