package gateway

import (
	"bufio"
	"cmp"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"strconv"
	"time"

	"github.com/cordon-sandbox/cordon/internal/sys/relay"
)

// ServeProxy serves a client of HTTP CONNECT, plain HTTP proxying or SOCKS5,
// and closes it.
func (g *Gateway) ServeProxy(client net.Conn, process string) {
	defer client.Close()
	release, ok := g.reserve()
	if !ok {
		// Waiting to learn the protocol would hold what the limit is there to save.
		_ = client.SetDeadline(time.Now().Add(time.Second))
		fmt.Fprintf(client, "HTTP/1.1 503 Service Unavailable\r\nConnection: close\r\n\r\ncordon: %s\n", tooMany())
		return
	}
	defer release()
	defer context.AfterFunc(g.life, func() { relay.Reset(client) })()

	_ = client.SetReadDeadline(time.Now().Add(handshakeTime))
	in := bufio.NewReaderSize(client, 512)
	first, err := in.Peek(1)
	if err != nil {
		return
	}
	if first[0] == socksVersion {
		g.serveSOCKS(client, in, process)
		return
	}
	g.serveHTTP(unread(client, in), func(w http.ResponseWriter, r *http.Request) {
		g.serveProxyRequest(w, r, process)
	})
}

func (g *Gateway) serveProxyRequest(w http.ResponseWriter, r *http.Request, process string) {
	tunnel := r.Method == http.MethodConnect
	portText := r.URL.Port()
	if !tunnel {
		portText = cmp.Or(portText, "80")
	}
	port, err := strconv.ParseUint(portText, 10, 16)
	if err != nil || r.URL.Host == "" || !tunnel && r.URL.Scheme != "http" {
		http.Error(w, "cordon: this is a proxy: send CONNECT HOST:PORT, or a whole http:// URL", http.StatusBadRequest)
		return
	}
	ctx := r.Context()
	if tunnel {
		ctx = g.life // net/http takes a half-close for the client's leaving.
	}
	t, err := g.reach(ctx, r.URL.Hostname(), uint16(port), process, !tunnel)
	if err != nil {
		if tunnel {
			w.Header().Set("Connection", "close") // Bytes sent ahead are not a request.
		}
		writeFailure(w, err)
		return
	}
	defer t.Cancel()
	if tunnel {
		serveTunnel(w, t)
		return
	}
	forward(w, r, r.URL.Host, nil, func(context.Context) (net.Conn, error) {
		near, far := newDuplex()
		go t.Serve(far)
		return near, nil
	})
	t.end() // A server that has not finished by now has nobody to talk to.
}

// reach admits and dials for a proxy's client, which holds a place already.
func (g *Gateway) reach(
	ctx context.Context, host string, port uint16, process string, plainHTTP bool,
) (*Ticket, error) {
	r, err := g.newRequest(host, port, process)
	if err != nil {
		return nil, err
	}
	r.plainHTTP = plainHTTP
	t, err := g.admit(ctx, r, func() {})
	if err != nil {
		return nil, err
	}
	if err := t.Wait(ctx); err != nil {
		t.Cancel()
		return nil, err
	}
	return t, nil
}

func serveTunnel(w http.ResponseWriter, t *Ticket) {
	client, buffered, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return
	}
	if replay, ok := client.(*replayConn); ok && len(replay.early) == 0 {
		client = replay.Conn
	}
	if _, err := io.WriteString(client, "HTTP/1.1 200 Connection established\r\n\r\n"); err == nil {
		t.Serve(unread(client, buffered.Reader))
	}
}
