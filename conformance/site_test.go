//go:build unix

package conformance

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/cordon-sandbox/cordon/internal/testbed"
)

// A site is a web server on the host's loopback that notes what reaches it.
type site struct {
	t    *testing.T
	port string

	mu          sync.Mutex
	connections int
	requests    []*http.Request
}

// A siteConfig's zero value is plain HTTP on 127.0.0.1 that answers "hello".
type siteConfig struct {
	address string
	tls     *tls.Config
	handler http.HandlerFunc
}

func (c siteConfig) start(t *testing.T) *site {
	t.Helper()
	if c.address == "" {
		c.address = "127.0.0.1"
	}
	if c.handler == nil {
		c.handler = func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "hello") }
	}
	listener, err := net.Listen("tcp", net.JoinHostPort(c.address, "0"))
	if err != nil && c.address == "::1" {
		testbed.Missing(t, "loopback has no IPv6", "enable it")
	}
	testbed.Check(t, err)
	s := &site{t: t, port: portOf(listener)}
	server := &httptest.Server{Listener: listener, TLS: c.tls, EnableHTTP2: true, Config: &http.Server{
		ErrorLog: log.New(io.Discard, "", 0),
		Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			s.mu.Lock()
			s.requests = append(s.requests, r.Clone(t.Context()))
			s.mu.Unlock()
			c.handler(w, r)
		}),
		ConnState: func(_ net.Conn, state http.ConnState) {
			s.mu.Lock()
			defer s.mu.Unlock()
			if state == http.StateNew {
				s.connections++
			}
		},
	}}
	if c.tls != nil {
		server.StartTLS()
	} else {
		server.Start()
	}
	t.Cleanup(server.Close)
	return s
}

// newSite starts a plain site, and gives the fixture its port as $PORT.
func newSite(t *testing.T, f *testbed.Fixture) *site {
	t.Helper()
	s := siteConfig{}.start(t)
	f.Setenv("PORT", s.port)
	return s
}

// flags is the package's flags, with the site's port for $PORT.
func (s *site) flags(line string) []string { return flags(s.expand(line)) }

func (s *site) expand(text string) string { return strings.ReplaceAll(text, "$PORT", s.port) }

func (s *site) received() []*http.Request {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.requests)
}

// wantRequests requires exactly these requests, each given as "METHOD PATH".
func (s *site) wantRequests(want ...string) {
	s.t.Helper()
	var got []string
	for _, r := range s.received() {
		got = append(got, r.Method+" "+r.URL.Path)
	}
	if !slices.Equal(got, want) {
		s.t.Errorf("the site received %q, want %q", got, want)
	}
}

// wantUntouched requires that nothing so much as connected.
func (s *site) wantUntouched(r testbed.Result) {
	s.t.Helper()
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.connections > 0 {
		s.t.Errorf("the site had %d connections\n%s", s.connections, r)
	}
}

func portOf(listener net.Listener) string { return strconv.Itoa(listener.Addr().(*net.TCPAddr).Port) }

// freePort returns a port that nothing on the host listens on.
func freePort(t *testing.T) string {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	testbed.Check(t, err)
	defer listener.Close()
	return portOf(listener)
}

// certify returns a server's settings for these names and 127.0.0.1, and the
// PEM text by which a client trusts it.
func certify(t *testing.T, names ...string) (*tls.Config, string) {
	t.Helper()
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	testbed.Check(t, err)
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: "a private authority"}, DNSNames: names, IPAddresses: []net.IP{{127, 0, 0, 1}},
		NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(time.Hour),
		IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign | x509.KeyUsageDigitalSignature,
	}
	der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	testbed.Check(t, err)
	config := &tls.Config{Certificates: []tls.Certificate{{Certificate: [][]byte{der}, PrivateKey: key}}}
	return config, string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}))
}

// trust has the host trust a private authority.
func trust(f *testbed.Fixture, authority string) {
	f.Write("$OTHER/authority.crt", authority)
	f.Setenv("SSL_CERT_FILE", f.Path("$OTHER/authority.crt"))
}

// wantAudited requires a record of this kind for each "OP TARGET OUTCOME".
func wantAudited(t *testing.T, f *testbed.Fixture, kind string, want ...string) {
	t.Helper()
	var got []string
	listing := f.Cordon("audit", "ls", "--json", "--kind", kind).WantExit(0).Stdout
	for _, r := range testbed.Decode[[]struct{ Op, Target, Outcome string }](t, listing) {
		got = append(got, r.Op+" "+r.Target+" "+r.Outcome)
	}
	if !slices.Equal(got, want) {
		t.Errorf("the audit log's %s records are %q, want %q", kind, got, want)
	}
}

// wantNowhere requires that a secret is in nothing that a sandbox with these
// flags can see of itself after script, and in nothing that Cordon wrote.
func wantNowhere(t *testing.T, f *testbed.Fixture, secret, script string, flags ...string) {
	t.Helper()
	// The search is made out here: a pattern passed in would itself be a leak.
	r, _ := f.RunReported(script+`
		env
		cat /proc/[0-9]*/environ /proc/[0-9]*/cmdline /dev/*.pem 2> /dev/null || true
		find "$HOME" "$WORKSPACE" "$OTHER" "$TMPDIR" -type f -exec cat {} + 2> /dev/null || true`,
		append(flags, "--debug")...)
	sawProcesses := runtime.GOOS != "linux" || strings.Contains(r.Stdout, "\x00CORDON_SANDBOX=") || strings.Contains(r.Stdout, "\x00PATH=")
	if r.WantExit(0); !sawProcesses || !strings.Contains(r.Stdout, "Ada") {
		t.Fatalf("the search missed /proc or the home\n%s", r)
	}
	for place, text := range map[string]string{
		"the sandbox": r.Stdout, "stderr": r.Stderr, "the report": f.Read("$HOME/report.json"),
		"Cordon's state": f.Host("find ~/.local ~/.cache -type f -exec cat {} + || true"),
		"the plan":       f.Exec(f.Inside(append(flags, "--dry-run", "--json"), "true")...).WantExit(0).Stdout,
	} {
		if at := strings.Index(text, secret); at >= 0 {
			t.Errorf("the secret is in %s: %q", place, text[max(0, at-80):at+len(secret)])
		}
	}
}
