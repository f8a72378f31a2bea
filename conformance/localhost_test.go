//go:build unix

package conformance

import (
	"net"
	"strings"
	"testing"

	"github.com/cordon-sandbox/cordon/internal/testbed"
)

func TestPublish(t *testing.T)              { testbed.EachOrdinary(t, publishing(true)) }
func TestPublishAtAnotherPort(t *testing.T) { testbed.Widely(t, publishing(false)) }

func publishing(same bool) func(*testing.T, testbed.Target) {
	return func(t *testing.T, target testbed.Target) {
		f := target.New(t)
		inside := freePort(t)
		host, flag := inside, inside
		if !same {
			host = freePort(t)
			flag = host + ":" + inside
		}
		p := f.Start(f.Shell("probe serve 127.0.0.1:"+inside, "--publish", flag)...)
		p.Await("serving")
		f.Bare("probe get http://127.0.0.1:" + host).Want("inside\nok")
		if target.Backend.OS == "linux" {
			// A listener on every address would answer at this one too.
			f.Bare("probe send tcp 127.0.0.2:" + host + " || true").Want("ECONNREFUSED")
		}
		p.Wait().WantExit(0).WantQuiet()
		f.Bare("probe send tcp 127.0.0.1:" + host + " || true").Want("ECONNREFUSED")
	}
}

func TestPublishingATakenPortIsNamed(t *testing.T) {
	testbed.EachOrdinary(t, func(t *testing.T, target testbed.Target) {
		f := target.New(t)
		s := newSite(t, f)
		f.WantUnenforceable(s.port, "--publish", s.port+":8000")
	})
}

func TestAServerInsideGetsOneHint(t *testing.T) {
	testbed.EachOrdinary(t, func(t *testing.T, target testbed.Target) {
		f, port := target.New(t), freePort(t)
		p := f.Start(f.Shell("probe serve-self tcp 127.0.0.1:" + port + "; probe serve 127.0.0.1:" + port)...)
		p.Await("serving")
		fromHost := f.Bare("probe get http://127.0.0.1:" + port + " || true")
		r := p.Wait().WantExit(0)
		if !target.Can(t).PrivateNetwork {
			// The server is on the host's loopback already.
			fromHost.Want("inside\nok")
			r.WantQuiet()
			return
		}
		fromHost.Want("ECONNREFUSED")
		wantServerHint(t, target, r, "--publish "+port)
	})
}

// wantServerHint requires one line on a server inside. Only the watch sees one start.
func wantServerHint(t *testing.T, target testbed.Target, r testbed.Result, hint string) {
	t.Helper()
	if !target.Can(t).Watch {
		r.WantQuiet()
	} else if r.WantExit(0, hint); strings.Count(r.Stderr, "\n") != 1 {
		t.Errorf("want one line\n%s", r)
	}
}

func TestTheHostsOwnPorts(t *testing.T) {
	testbed.EachOrdinary(t, func(t *testing.T, target testbed.Target) {
		f := target.New(t)
		s, other := newSite(t, f), siteConfig{}.start(t)
		script := getFrom(t, target, "http://localhost:$PORT/")
		s.wantUntouched(f.Run(script, f.Answerer("echo deny")).WantExit(1, "--host-port "+s.port))
		f.WantAsked("connect localhost:" + s.port)
		f.Run(script, f.Answerer("echo once")).Want("hello\nok")
		f.WantAsked("connect localhost:" + s.port)

		f.Run(script, "--host-port", s.port).Want("hello\nok").WantQuiet()
		s.wantRequests("GET /", "GET /")
		other.wantUntouched(f.Run("probe get http://localhost:"+other.port, "--host-port", s.port).WantExit(1))

		// A client that waits for its own server to start is no question.
		f.Run("probe send tcp 127.0.0.1:"+freePort(t)+" || true", f.Answerer("echo once")).Want("ECONNREFUSED").WantQuiet()
		f.WantAsked()
	})
}

func TestTheGatewayTakesNoPort(t *testing.T) {
	testbed.EachOrdinary(t, func(t *testing.T, target testbed.Target) {
		f := target.New(t)
		s := newSite(t, f)
		f.Setenv("API_KEY", testbed.Secret)
		rules := s.flags(pinned + "--quiet --host-port $PORT --secret API_KEY@http://site.test:$PORT")
		ports := "${API_KEY_BASE_URL##*:} ${HTTP_PROXY##*:}"
		if target.Plan(t).Says("no server inside can listen on a --host-port") {
			ports += " 1080 3128 8080"
			f.Run("probe serve-self tcp 127.0.0.1:$PORT || true", rules...).Want("EADDRINUSE")
		} else if target.Can(t).PrivateNetwork {
			// The sandbox's own server wins even over a port of the host's that is allowed.
			ports += " 1080 3128 8080 $PORT"
		} else {
			// Such a sandbox shares its ports with the host, which may be using these.
			for _, port := range flags(f.Run("echo "+ports, rules...).WantExit(0).Stdout) {
				listener, err := net.Listen("tcp", "127.0.0.1:"+port)
				if err != nil {
					testbed.Missing(t, "the host cannot listen on port "+port, "free it")
				}
				listener.Close()
			}
		}
		f.Run(`probe get http://site.test:$PORT/; probe get $API_KEY_BASE_URL/
			for port in `+ports+`; do probe serve-self tcp 127.0.0.1:$port; done`, rules...).WantExit(0)
		s.wantRequests("GET /", "GET /")
	})
}
