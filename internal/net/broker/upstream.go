package broker

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"net"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"

	"github.com/cordon-sandbox/cordon/internal/policy/hosts"
)

// security is how requests travel to the server.
type security int

const (
	inTLS security = iota
	inClear
	inTLSUnlessLoopback
)

// probeTimeout is how long a filtered port 80 may delay the turn to 443.
const probeTimeout = 2 * time.Second

// An upstream carries one session's requests. Sessions share no connections,
// as each has its own dialer.
type upstream struct {
	ctx           context.Context
	plain, secure hosts.Endpoint
	mode          security
	dial          Dialer
	transport     *http.Transport
	useTLS        func() bool   // settled by the first request that is allowed
	probed        chan net.Conn // the connection that settled it, until it is used
}

func newUpstream(
	ctx context.Context, e hosts.Endpoint, mode security, dial Dialer, roots func() *x509.CertPool,
) *upstream {
	u := &upstream{ctx: ctx, plain: e, secure: e, mode: mode, dial: dial, probed: make(chan net.Conn, 1)}
	if mode == inTLSUnlessLoopback && e.Port == 80 {
		u.secure.Port = 443
	}
	u.transport = &http.Transport{
		DialContext:            u.connect,
		TLSHandshakeTimeout:    handshakeTimeout,
		ForceAttemptHTTP2:      true,
		DisableCompression:     true,
		IdleConnTimeout:        90 * time.Second,
		MaxResponseHeaderBytes: 1 << 20,
	}
	u.useTLS = sync.OnceValue(func() bool {
		if mode == inClear || mode == inTLSUnlessLoopback && u.probeLoopback() {
			return false
		}
		u.transport.TLSClientConfig = &tls.Config{RootCAs: roots()}
		return true
	})
	return u
}

// probeLoopback dials, because only the dialer knows where a name leads.
func (u *upstream) probeLoopback() bool {
	ctx := u.ctx
	if u.plain != u.secure {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, probeTimeout)
		defer cancel()
	}
	conn, err := u.open(ctx, u.plain)
	if err != nil {
		// A local server that is not up yet is still local; connect checks again.
		return u.plain.IsLocal()
	}
	if !isLoopback(conn) && u.plain != u.secure {
		conn.Close()
		return false
	}
	u.probed <- conn
	return isLoopback(conn)
}

func (u *upstream) connect(context.Context, string, string) (net.Conn, error) {
	select {
	case conn := <-u.probed:
		return conn, nil
	default:
	}
	if u.useTLS() {
		return u.open(u.ctx, u.secure)
	}
	conn, err := u.open(u.ctx, u.plain)
	if err == nil && u.mode != inClear && !isLoopback(conn) {
		conn.Close()
		return nil, errors.New("the host is no longer on loopback, and a secret is not sent in clear")
	}
	return conn, err
}

func (u *upstream) open(ctx context.Context, e hosts.Endpoint) (net.Conn, error) {
	conn, err := u.dial(ctx, e)
	if err != nil {
		return nil, err
	}
	return &ownedConn{conn, context.AfterFunc(u.ctx, func() { conn.Close() })}, nil
}

// locate returns the URL of a request on the server. The host is never the client's spelling.
func (u *upstream) locate(in *url.URL) *url.URL {
	out := &url.URL{Path: in.Path, RawPath: in.RawPath, RawQuery: in.RawQuery, ForceQuery: in.ForceQuery}
	if u.useTLS() {
		out.Scheme, out.Host = "https", strings.TrimSuffix(u.secure.String(), ":443")
	} else {
		out.Scheme, out.Host = "http", strings.TrimSuffix(u.plain.String(), ":80")
	}
	return out
}

func defaultPort(secure bool) uint16 {
	if secure {
		return 443
	}
	return 80
}
