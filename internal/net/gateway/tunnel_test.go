package gateway

import (
	"encoding/pem"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

type environment map[string]string

func (e environment) get(name string) string { return e[name] }

// companyProxy wants a password, and tunnels to an echo on port 22 only.
func companyProxy(w http.ResponseWriter, r *http.Request) {
	switch {
	case r.Header.Get("Proxy-Authorization") != "Basic dTpodW50ZXIy":
		w.WriteHeader(http.StatusProxyAuthRequired)
	case r.Method != http.MethodConnect:
		_, _ = io.WriteString(w, r.RequestURI)
	case r.URL.Port() != "22":
		w.WriteHeader(http.StatusForbidden)
	default:
		conn, _, _ := http.NewResponseController(w).Hijack()
		defer conn.Close()
		_, _ = io.WriteString(conn, "HTTP/1.1 200 OK\r\n\r\n"+r.Host)
		echo(conn)
	}
}

func TestUpstreamProxies(t *testing.T) {
	secure := httptest.NewTLSServer(http.HandlerFunc(companyProxy))
	defer secure.Close()
	authority := filepath.Join(t.TempDir(), "ca.pem")
	check(t, os.WriteFile(authority, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: secure.Certificate().Raw}), 0o600))
	plain, private := web(t, companyProxy), secure.Listener.Addr().String()
	socks := newWorld(t, listen(t, echo), Options{Rules: rules(t, "a.test:22")}).proxyPort(t)
	for _, c := range []struct {
		server, host string
		env          environment
		want         string
	}{
		{plain, "missing.test", environment{"https_proxy": "u:hunter2@localhost:1"}, "missing.test:22 hi"},
		{plain, "a.test", environment{"HTTPS_PROXY": "http://v:hunter2@localhost"}, "407"},
		{plain, "mixed.test", environment{"HTTPS_PROXY": "u:hunter2@localhost"}, "not a public address"},
		{private, "a.test", environment{"HTTPS_PROXY": "https://u:hunter2@127.0.0.1", "SSL_CERT_FILE": authority}, "a.test:22 hi"},
		{private, "a.test", environment{"HTTPS_PROXY": "https://u:hunter2@127.0.0.1"}, "certificate"},
		{socks, "a.test", environment{"ALL_PROXY": "socks5h://u:hunter2@localhost"}, " hi"},
		{socks, "b.test", environment{"ALL_PROXY": "socks5://u:hunter2@localhost"}, "not allowed"},
	} {
		w := newWorld(t, c.server, Options{Rules: rules(t, "*.test:22"), Getenv: c.env.get})
		got := say(must(net.Dial("tcp", w.proxyPort(t))), "CONNECT "+c.host+":22 HTTP/1.0\r\n\r\n hi")
		contains(t, got, c.want)
		if strings.Contains(got, "hunter2") {
			t.Errorf("the password is in %q", got)
		}
	}
}

func TestPlainHTTPThroughAProxyThatWillNotTunnel(t *testing.T) {
	w := newWorld(t, web(t, companyProxy), Options{Rules: rules(t, "a.test"), Proxy: "u:hunter2@localhost"})
	conn := w.open(t, "a.test", 80)
	contains(t, exchange(t, conn, "GET /x HTTP/1.1\r\nHost: a.test\r\n\r\n"), "http://a.test/x")
	contains(t, exchange(t, conn, "GET http://b.test/y HTTP/1.1\r\nHost: b.test\r\n\r\n"), "http://a.test/y")
	contains(t, exchange(t, conn, "TRACE / HTTP/1.1\r\nHost: a.test\r\n\r\n"), "405")
}

func TestWhatGoesDirect(t *testing.T) {
	w := newWorld(t, "", Options{Open: true, Pins: map[string]netip.Addr{"db.test": netip.MustParseAddr("10.0.0.7")},
		Getenv: environment{"ALL_PROXY": "localhost", "no_proxy": "<local>, .A.test,b.test:22 10.0.0.0/8"}.get})
	for host, direct := range map[string]bool{
		"a.test": true, "x.a.test": true, "10.1.1.1": true, "localhost": true, "db.test": true, "xa.test": false, "b.test": false,
	} {
		r, err := w.newRequest(host, 443, "test")
		check(t, err)
		if way, err := w.plan(t.Context(), r); err != nil || (way.proxy == nil) != direct {
			t.Errorf("%s goes by %v, %v", host, way.proxy, err)
		}
	}
}

func TestMalformedProxies(t *testing.T) {
	for _, text := range []string{"ftp://u:hunter2@a", "http://u:hunter2#@a", "http://u:1/hunter2@a", "http://u:hunter2@", "u:hunter2", "http://a:0"} {
		_, err := New(Options{Getenv: environment{"HTTP_PROXY": text}.get})
		if err == nil || !strings.Contains(err.Error(), "HTTP_PROXY") || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%q gave %v", text, err)
		}
	}
}

func FuzzProxyErrorsQuoteNothing(f *testing.F) {
	f.Add("http://u:", "@a:1")
	f.Fuzz(func(t *testing.T, before, after string) {
		if _, err := parseProxy("the proxy", before+"hunter2"+after); err != nil && strings.Contains(err.Error(), "hunter2") {
			t.Error(err)
		}
	})
}
