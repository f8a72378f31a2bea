package broker

import (
	"bufio"
	"crypto/tls"
	"encoding/base64"
	"errors"
	"io"
	"net"
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/cordon-sandbox/cordon/internal/policy/hosts"
	"github.com/cordon-sandbox/cordon/internal/policy/netrules"
)

func basic(pair string) string { return "Basic " + base64.StdEncoding.EncodeToString([]byte(pair)) }

func TestCredentials(t *testing.T) {
	key := secretFor("KEY@api.test", dummy)
	key.Header = "private-token"
	f := newFixture(t, Options{Secrets: []netrules.Secret{key, secretFor("OTHER@other.test", "another-dummy")}}, nil)
	const refused = "refused"
	for _, c := range []struct{ host, name, sent, want string }{
		{"api.test", "Authorization", "Bearer " + placeholder, "Bearer " + dummy},
		{"api.test", "Authorization", "token " + placeholder, "token " + dummy},
		{"api.test", "Authorization", basic("ada:" + placeholder), basic("ada:" + dummy)},
		{"api.test", "Authorization", basic(placeholder + ":x-oauth-basic"), basic(dummy + ":x-oauth-basic")},
		{"api.test", "X-Api-Key", placeholder, dummy},
		{"api.test", "X-Goog-Api-Key", placeholder, dummy},
		{"api.test", "Api-Key", placeholder, dummy},
		{"api.test", "Private-Token", placeholder, dummy},
		{"api.test", "User-Agent", placeholder, placeholder},
		{"api.test", "Cookie", "session=mine", ""},
		{"api.test", "Authorization", "", ""},
		{"api.test", "Authorization", "Bearer mine", refused},
		{"api.test", "Authorization", "Bearer x" + placeholder, refused},
		{"api.test", "Authorization", basic(placeholder + ":a-long-token-of-my-own"), refused},
		{"api.test", "X_api_key", "mine", refused},
		{"api.test/?a=1;K%65y=mine", "Accept", "*/*", refused},
		{"api.test/?access_token=mine", "Api-Key", placeholder, refused},
		{"other.test", "Authorization", "Bearer " + placeholder, refused},
		{"other.test", "Private-Token", netrules.Placeholder("OTHER"), netrules.Placeholder("OTHER")},
	} {
		reply := f.do("GET https://"+c.host, c.name+": "+c.sent)
		got := refused
		if r := f.received(); r != nil {
			got = r.Header.Get(c.name)
		}
		if got != c.want || (reply.status == http.StatusForbidden) != (c.want == refused) {
			t.Errorf("%+v: the server got %q, the client %+v", c, got, reply)
		}
	}
	f.do("GET https://api.test", "X-Api-Key: "+placeholder, "X-Api-Key: mine", "Authorization: Bearer mine")
	if h := f.received().Header; len(h["X-Api-Key"]) != 1 || h["Authorization"] != nil {
		t.Errorf("a second credential passed: %v", h)
	}
	if log := f.logged(); strings.Contains(log, "mine") || strings.Contains(log, "dummy") ||
		!strings.Contains(log, "api.test:443 test GET / allowed") || !strings.Contains(log, "GET / refused: the query") {
		t.Errorf("log:\n%s", log)
	}
}

func TestURLAndBodyKeepThePlaceholder(t *testing.T) {
	bothProtocols(t, func(t *testing.T, h2 bool) {
		f := newFixture(t, Options{}, func(w http.ResponseWriter, r *http.Request) {
			_, _ = io.WriteString(w, r.Proto+" "+r.RequestURI+" ")
			_, _ = io.Copy(w, r.Body)
		})
		target, transport := "/a%2Fb/"+placeholder+"?key="+placeholder, f.transport(h2)
		for range 3 {
			r := must(http.NewRequest(http.MethodPost, "https://api.test"+target, strings.NewReader(placeholder)))
			if got := f.send(transport, r).body; got != "HTTP/2.0 "+target+" "+placeholder {
				t.Errorf("got %q", got)
			}
		}
	})
}

func TestNamesMustAgree(t *testing.T) {
	f := newFixture(t, Options{}, nil)
	for host, want := range map[string]int{"other.test": 421, "api.test:8443": 421, "API.test.:443": 200} {
		r := request("GET https://api.test")
		r.Host = host
		if got := f.send(f.transport(true), r); got.status != want || (f.received() != nil) != (want == 200) {
			t.Errorf("Host %s: %+v", host, got)
		}
	}
	if _, err := tls.Dial("tcp", f.front("api.test"), f.clientTLS("other.test")); err == nil || !strings.Contains(err.Error(), "remote error") {
		t.Errorf("another TLS name: %v", err)
	}
}

func TestPlainRequests(t *testing.T) {
	for _, c := range []struct {
		secret, url     string
		remote, wantTLS bool
	}{
		{"KEY@api.test", "http://api.test", true, true},
		{"KEY@api.test", "http://api.test:443", true, true},
		{"KEY@api.test", "http://api.test", false, false},
		{"KEY@http://api.test", "http://api.test", true, false},
		{"KEY@api.test", "base", false, true},
		{"KEY@http://api.test", "base", true, false},
	} {
		f := newFixture(t, Options{Secrets: []netrules.Secret{secretFor(c.secret, dummy)}}, nil)
		f.remote = c.remote
		transport := f.transport(false)
		if c.url == "base" {
			transport.DialContext = nil
			c.url = "http://" + f.listen(func(conn net.Conn) { f.ServeBase(conn, "KEY", "test", f.dial) })
		}
		reply := f.send(transport, request("GET "+c.url, "Api-Key: "+placeholder))
		if r := f.received(); r == nil || (r.TLS != nil) != c.wantTLS || r.Host != "api.test" || r.Header.Get("Api-Key") != dummy {
			t.Errorf("%+v: %+v, %+v", c, reply, r)
		}
	}
}

func TestRefusedBeforeTheServer(t *testing.T) {
	for name, c := range map[string]struct {
		options Options
		line    string
		want    int
	}{
		"TRACE":            {Options{}, "TRACE https://api.test", 405},
		"audit failure":    {Options{Hooks: Hooks{Record: func(hosts.Endpoint, string, string, string, string) error { return errors.New("full") }}}, "GET https://api.test", 403},
		"untrusted server": {Options{Getenv: func(string) string { return os.DevNull }}, "GET https://api.test", 502},
		"no TLS on a port": {Options{Secrets: []netrules.Secret{secretFor("KEY@api.test:81", dummy)}}, "GET http://api.test:81", 502},
		"rule of port 443": {Options{Deny: rules(t, "GET api.test:443")}, "GET http://api.test", 403},
	} {
		f := newFixture(t, c.options, nil)
		f.remote = true
		if got := f.do(c.line, "Api-Key: "+placeholder); got.status != c.want || f.received() != nil {
			t.Errorf("%s: %+v", name, got)
		}
	}
}

func TestBadRequestsAreRefusedAndRecorded(t *testing.T) {
	f := newFixture(t, Options{}, nil)
	const start = "GET / HTTP/1.1\r\nConnection: close\r\nHost: api.test\r\nX: "
	for _, c := range []struct{ text, want string }{
		{"nonsense\r\n\r\n", "400"},
		{strings.Replace(start, "/", "/a#b", 1) + "\r\n\r\n", "400"},
		{start + strings.Repeat("a", maxHeader) + "\r\n\r\n", "431"},
		{start + strings.Repeat("a", 2*maxHeader) + "\r\n\r\n", "431"},
		{start + strings.Repeat("a", maxHeader-100) + "\r\n\r\n", "200"},
	} {
		client, server := net.Pipe()
		status := make(chan string)
		go func() { _, _ = io.WriteString(client, c.text) }()
		go func() {
			line, _ := bufio.NewReader(client).ReadString('\n')
			_, _ = io.Copy(io.Discard, client)
			status <- line
		}()
		f.Serve(server, hosts.Endpoint{Host: "api.test", Port: 80}, "test", f.dial)
		if got := <-status; !strings.HasPrefix(got, "HTTP/1.1 "+c.want) {
			t.Errorf("%.20q: got %q, want %s", c.text, got, c.want)
		}
	}
	if log := f.logged(); strings.Count(log, "refused") != 4 {
		t.Errorf("log:\n%s", log)
	}
}

func TestCloseEndsConnections(t *testing.T) {
	f := newFixture(t, Options{}, nil)
	conn := must(tls.Dial("tcp", f.front("api.test"), f.clientTLS("api.test")))
	defer conn.Close()
	f.Close()
	if _, err := conn.Read(make([]byte, 1)); err == nil {
		t.Error("the connection is still open")
	}
}
