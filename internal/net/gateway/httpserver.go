package gateway

import (
	"context"
	"errors"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"sync"
	"time"
)

const (
	// handshakeTime is how long a proxy's client has to say what it wants.
	handshakeTime = 30 * time.Second
	idleTime      = 5 * time.Minute
	// headerSlack is what net/http adds to MaxHeaderBytes.
	headerSlack = 4096
)

// serveHTTP serves one connection, and returns when that has ended.
func (g *Gateway) serveHTTP(conn net.Conn, handle http.HandlerFunc) {
	ended := make(chan struct{})
	var handlers sync.WaitGroup
	server := http.Server{
		Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			handlers.Add(1) // One that hijacks outlives the server's interest.
			defer handlers.Done()
			handle(w, r)
		}),
		ConnState: func(_ net.Conn, state http.ConnState) {
			if state == http.StateClosed || state == http.StateHijacked {
				close(ended)
			}
		},
		BaseContext:       func(net.Listener) context.Context { return g.life },
		MaxHeaderBytes:    MaxHeader - headerSlack,
		ReadHeaderTimeout: handshakeTime,
		IdleTimeout:       idleTime,
		ErrorLog:          log.New(io.Discard, "", 0),
	}
	_ = server.Serve(&oneConn{conn: conn}) // It fails at the second Accept.
	<-ended
	handlers.Wait()
}

// oneConn is a listener with a single connection.
type oneConn struct {
	conn  net.Conn
	taken bool
}

func (l *oneConn) Accept() (net.Conn, error) {
	if l.taken {
		return nil, net.ErrClosed
	}
	l.taken = true
	return l.conn, nil
}

func (l *oneConn) Close() error   { return nil }
func (l *oneConn) Addr() net.Addr { return l.conn.LocalAddr() }

// forward sends r to host on a connection of its own, and streams the response.
// via is the HTTP proxy that dial reaches, or nil if it reaches host itself.
func forward(
	w http.ResponseWriter, r *http.Request, host string, via *url.URL, dial func(context.Context) (net.Conn, error),
) {
	forwarder := httputil.ReverseProxy{
		Rewrite: func(p *httputil.ProxyRequest) {
			p.Out.Host = host
			p.Out.URL = &url.URL{
				Scheme: "http", Host: host, Path: r.URL.Path, RawPath: r.URL.RawPath, RawQuery: r.URL.RawQuery,
			}
		},
		Transport: &http.Transport{
			Proxy:              http.ProxyURL(via),
			DialContext:        func(ctx context.Context, _, _ string) (net.Conn, error) { return dial(ctx) },
			DisableKeepAlives:  true,
			DisableCompression: true,
		},
		FlushInterval: -1,
		ErrorLog:      log.New(io.Discard, "", 0),
		ErrorHandler:  func(w http.ResponseWriter, _ *http.Request, err error) { writeFailure(w, err) },
	}
	forwarder.ServeHTTP(w, r)
}

func writeFailure(w http.ResponseWriter, err error) {
	if errors.Is(err, ErrRefused) {
		http.Error(w, err.Error(), http.StatusForbidden)
		return
	}
	http.Error(w, "cordon could not connect: "+err.Error(), http.StatusBadGateway)
}
