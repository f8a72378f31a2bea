package broker

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/cordon-sandbox/cordon/internal/policy/hosts"
	"github.com/cordon-sandbox/cordon/internal/policy/netrules"
)

const (
	dummy       = `dummy/"va+lue>>>???%25\ 0123456789`
	placeholder = "cordon-placeholder-KEY"
)

func must[T comparable](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func secretFor(text, value string) netrules.Secret {
	s := must(netrules.ParseSecret(text))
	s.Value = value
	return s
}

func rules(t *testing.T, texts ...string) (all []netrules.RequestRule) {
	t.Helper()
	for _, text := range texts {
		rule, err := netrules.ParseRequestRule(text)
		if err != nil {
			t.Fatal(err)
		}
		all = append(all, rule)
	}
	return all
}

func writeFile(t *testing.T, data string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "file")
	if err := os.WriteFile(path, []byte(data), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

// A fixture is a broker before two loopback servers: TLS for port 443, plain for the rest.
type fixture struct {
	*Broker
	t             *testing.T
	secure, plain *httptest.Server
	remote        bool // connections claim not to be loopback

	mu   sync.Mutex
	seen []*http.Request
	log  []string
}

// newFixture gives KEY to api.test unless o has secrets.
func newFixture(t *testing.T, o Options, handler http.HandlerFunc) *fixture {
	f := &fixture{t: t}
	recording := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		f.mu.Lock()
		f.seen = append(f.seen, r.Clone(r.Context()))
		f.mu.Unlock()
		if handler != nil {
			handler(w, r)
		}
	})
	issuer := must(New(Options{}))
	f.plain, f.secure = httptest.NewServer(recording), httptest.NewUnstartedServer(recording)
	f.secure.TLS = &tls.Config{
		NextProtos:   []string{"h2", "http/1.1"},
		Certificates: []tls.Certificate{*must(issuer.authority.leaf("api.test")), *must(issuer.authority.leaf("other.test"))},
	}
	f.secure.Config.ErrorLog = log.New(io.Discard, "", 0)
	f.secure.EnableHTTP2 = true
	f.secure.StartTLS()
	t.Cleanup(f.plain.Close)
	t.Cleanup(f.secure.Close)

	if o.Secrets == nil {
		o.Secrets = []netrules.Secret{secretFor("KEY@api.test", dummy)}
	}
	if o.Getenv == nil {
		env := map[string]string{"SSL_CERT_DIR": filepath.Dir(writeFile(t, string(issuer.CertificatePEM()))), "SSL_CERT_FILE": os.DevNull}
		o.Getenv = func(name string) string { return env[name] }
	}
	if o.Record == nil {
		o.Record = func(e hosts.Endpoint, process, method, path, outcome string) error {
			return f.note(e.String(), process, method, path, outcome)
		}
	}
	o.Refused = func(_ hosts.Endpoint, _, _, fix string) { _ = f.note("fix:", fix) }
	f.Broker = must(New(o))
	t.Cleanup(f.Close)
	return f
}

func (f *fixture) note(words ...string) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.log = append(f.log, strings.Join(words, " "))
	return nil
}

func (f *fixture) logged() string {
	f.mu.Lock()
	defer f.mu.Unlock()
	return strings.Join(f.log, "\n")
}

// received returns the newest request that reached a server since the last call, or nil.
func (f *fixture) received() (last *http.Request) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, r := range f.seen {
		last = r
	}
	f.seen = nil
	return last
}

type remoteConn struct{ net.Conn }

func (remoteConn) RemoteAddr() net.Addr { return &net.TCPAddr{IP: net.IPv4(192, 0, 2, 1)} }

func (f *fixture) dial(_ context.Context, e hosts.Endpoint) (net.Conn, error) {
	server := f.plain
	if e.Port == 443 {
		server = f.secure
	}
	conn, err := net.Dial("tcp", server.Listener.Addr().String())
	if err == nil && f.remote {
		conn = remoteConn{conn}
	}
	return conn, err
}

func (f *fixture) listen(serve func(net.Conn)) string {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	f.t.Cleanup(func() { listener.Close() })
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go serve(conn)
		}
	}()
	return listener.Addr().String()
}

// front returns an address whose connections count as made to endpoint.
func (f *fixture) front(endpoint string) string {
	return f.listen(func(conn net.Conn) { f.Serve(conn, must(hosts.ParseEndpoint(endpoint, 443)), "test", f.dial) })
}

func (f *fixture) clientTLS(name string) *tls.Config {
	pool := x509.NewCertPool()
	pool.AppendCertsFromPEM(f.CertificatePEM())
	return &tls.Config{RootCAs: pool, ServerName: name}
}

func (f *fixture) transport(h2 bool) *http.Transport {
	return &http.Transport{
		TLSClientConfig: f.clientTLS(""), ForceAttemptHTTP2: h2, DisableCompression: true,
		DialContext: func(_ context.Context, _, addr string) (net.Conn, error) { return net.Dial("tcp", f.front(addr)) },
	}
}

// request reads "METHOD URL" and headers as "Name: value".
func request(line string, headers ...string) *http.Request {
	method, url, _ := strings.Cut(line, " ")
	r := must(http.NewRequest(method, url, nil))
	for _, header := range headers {
		name, value, _ := strings.Cut(header, ": ")
		r.Header.Add(name, value)
	}
	return r
}

type reply struct {
	status          int
	header, trailer http.Header
	body            string
}

func (f *fixture) send(transport *http.Transport, r *http.Request) reply {
	f.t.Helper()
	response, err := transport.RoundTrip(r)
	if err != nil {
		f.t.Fatal(err)
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err != nil {
		f.t.Fatal(err)
	}
	return reply{response.StatusCode, response.Header, response.Trailer, string(body)}
}

func (f *fixture) do(line string, headers ...string) reply {
	f.t.Helper()
	return f.send(f.transport(true), request(line, headers...))
}

func bothProtocols(t *testing.T, test func(t *testing.T, h2 bool)) {
	for _, h2 := range []bool{false, true} {
		t.Run(fmt.Sprint("h2=", h2), func(t *testing.T) { test(t, h2) })
	}
}

func masked(s string) string { return strings.Repeat("*", len(s)) }
