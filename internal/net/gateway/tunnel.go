package gateway

import (
	"bufio"
	"context"
	"crypto/tls"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"

	socks "golang.org/x/net/proxy"

	"github.com/cordon-sandbox/cordon/internal/policy/hosts"
	"github.com/cordon-sandbox/cordon/internal/sys/relay"
)

// proxyStatus is an upstream proxy's refusal. Its own words are dropped, as
// they might repeat the password.
type proxyStatus int

func (s proxyStatus) Error() string {
	return fmt.Sprintf("answered %d %s", int(s), http.StatusText(int(s)))
}

// tunnel returns a connection to r's endpoint through p.
func (g *Gateway) tunnel(ctx context.Context, p *proxy, r request) (net.Conn, error) {
	conn, err := g.dialProxy(ctx, p)
	if err != nil {
		return nil, err
	}
	stop := context.AfterFunc(ctx, func() { conn.Close() })
	through := conn
	if p.scheme == "socks5" {
		err = connectSOCKS(conn, p, r.to)
	} else {
		through, err = connectHTTP(conn, p, r.to)
	}
	if !stop() {
		return nil, ctx.Err()
	}
	if err == nil {
		return through, nil
	}
	conn.Close()
	if status, ok := errors.AsType[proxyStatus](err); ok && r.isPlainHTTP() && status.forbidsTunnels() {
		return g.requestByRequest(p, r.to), nil
	}
	return nil, err
}

// forbidsTunnels is true of what proxies answer when CONNECT is for port 443 only.
func (s proxyStatus) forbidsTunnels() bool {
	return s/100 == 4 && s != http.StatusProxyAuthRequired || s == http.StatusNotImplemented
}

// dialProxy makes no address check: the host chose its proxy.
func (g *Gateway) dialProxy(ctx context.Context, p *proxy) (net.Conn, error) {
	addrs, _ := g.lookUp(ctx, p.at)
	conn, err := g.dialFirst(ctx, addrs, p.at.Port)
	if err != nil || p.scheme != "https" {
		return conn, err
	}
	roots, err := g.proxies.roots()
	secure := tls.Client(conn, &tls.Config{ServerName: p.at.Host, RootCAs: roots})
	if err == nil {
		err = secure.HandshakeContext(ctx)
	}
	if err != nil {
		conn.Close()
		return nil, err
	}
	return secure, nil
}

func connectHTTP(conn net.Conn, p *proxy, to hosts.Endpoint) (net.Conn, error) {
	var credentials string
	if p.user != nil {
		password, _ := p.user.Password()
		encoded := base64.StdEncoding.EncodeToString([]byte(p.user.Username() + ":" + password))
		credentials = "Proxy-Authorization: Basic " + encoded + "\r\n"
	}
	if _, err := fmt.Fprintf(conn, "CONNECT %s HTTP/1.1\r\nHost: %[1]s\r\n%s\r\n", to, credentials); err != nil {
		return nil, err
	}
	in := bufio.NewReader(io.LimitReader(conn, MaxHeader))
	response, err := http.ReadResponse(in, nil) //nolint:bodyclose // The body is the tunnel.
	switch {
	case err != nil:
		return nil, errors.New("did not answer in HTTP")
	case response.StatusCode/100 != 2:
		return nil, proxyStatus(response.StatusCode)
	}
	return unread(conn, in), nil
}

func connectSOCKS(conn net.Conn, p *proxy, to hosts.Endpoint) error {
	var auth *socks.Auth
	if p.user != nil {
		password, _ := p.user.Password()
		auth = &socks.Auth{User: p.user.Username(), Password: password}
	}
	dialer, err := socks.SOCKS5("tcp", p.at.String(), auth, connected{conn})
	if err == nil {
		_, err = dialer.Dial("tcp", to.String())
	}
	return err
}

// connected is a dialer whose work is done.
type connected struct{ conn net.Conn }

func (c connected) Dial(_, _ string) (net.Conn, error) { return c.conn, nil }

// requestByRequest stands in for a web server that p will not tunnel to, and
// hands p each request with its whole URL.
func (g *Gateway) requestByRequest(p *proxy, to hosts.Endpoint) net.Conn {
	near, far := newDuplex()
	via := &url.URL{Scheme: "http", Host: p.at.String(), User: p.user} // dialProxy adds any TLS.
	go func() {
		defer context.AfterFunc(g.life, func() { relay.Reset(far) })()
		g.serveHTTP(far, func(w http.ResponseWriter, r *http.Request) {
			// The answer to TRACE repeats the request, with the proxy's password.
			if strings.EqualFold(r.Method, http.MethodTrace) || strings.EqualFold(r.Method, http.MethodConnect) {
				http.Error(w, "cordon: this method is not passed to the upstream proxy", http.StatusMethodNotAllowed)
				return
			}
			forward(w, r, strings.TrimSuffix(to.String(), ":80"), via, func(ctx context.Context) (net.Conn, error) {
				return g.dialProxy(ctx, p)
			})
		})
	}()
	return near
}
