//go:build unix

package conformance

import (
	"slices"
	"strings"
	"testing"

	"github.com/cordon-sandbox/cordon/internal/testbed"
)

// refused is a script that must fail, and says nothing.
func refused(script string) string { return "if " + script + " > /dev/null 2>&1; then exit 9; fi\n" }

func TestOnlyListedHostsAndPortsAreReached(t *testing.T) {
	testbed.Need(t, testbed.Curl)
	testbed.Everywhere(t, func(t *testing.T, target testbed.Target) {
		f := target.New(t)
		s, local, unlisted := newSite(t, f), siteConfig{}.start(t), siteConfig{}.start(t)
		datagrams := listen(t, f, "udp", "127.0.0.1:0")
		r, report := f.RunReported(curl+"http://site.test:$PORT/curl; probe get http://site.test:$PORT/go; probe get http://localhost:"+local.port+"/\n"+
			refused("probe get http://other.test:$PORT/")+refused("probe send tcp 127.0.0.1:"+unlisted.port)+"probe send udp $SERVER > /dev/null || true",
			s.flags(allowed+"--host-port "+local.port)...)
		r.Want("hello\nhello\nok\nhello\nok")
		s.wantRequests("GET /curl", "GET /go")
		local.wantRequests("GET /")
		if unlisted.wantUntouched(r); datagrams.reached() || !slices.Contains(deniedTargets(report), s.expand("other.test:$PORT")) {
			t.Errorf("want no datagram, and a denial of other.test: %+v\n%s", report, r)
		}
	})
}

func TestANetworkThatIsOff(t *testing.T) {
	testbed.Everywhere(t, func(t *testing.T, target testbed.Target) {
		f := target.New(t)
		s := newSite(t, f)
		s.wantUntouched(f.Run(refused("probe get http://site.test:$PORT/")+refused("probe send tcp 127.0.0.1:$PORT")+"echo tried",
			s.flags(allowed+"--net off")...).Want("tried"))
	})
}

func TestANetworkThatIsOpen(t *testing.T) {
	testbed.Need(t, testbed.Curl)
	testbed.Everywhere(t, func(t *testing.T, target testbed.Target) {
		f := target.New(t)
		s := newSite(t, f)
		// NO_PROXY covers loopback, which is the only place that a test has for a server.
		f.Run(curl+"--noproxy '' http://127.0.0.1:$PORT/", "--net", "open").Want("hello").WantQuiet()
		s.wantRequests("GET /")
	})
}

func TestANetworkQuestionIsLive(t *testing.T) {
	testbed.Everywhere(t, func(t *testing.T, target testbed.Target) {
		f := target.New(t)
		s := newSite(t, f)
		answerer := f.Answerer("case $q in *site.test*) echo once;; *) echo deny;; esac")
		f.Run("echo started; probe get http://site.test:$PORT/\n"+refused("probe get http://other.test:$PORT/"), append(flags(pinned), answerer)...).
			Want("started\nhello\nok")
		f.WantAsked(s.expand("connect site.test:$PORT"), s.expand("connect other.test:$PORT"))
		s.wantRequests("GET /")
	})
}

func TestASecretIsAddedOutside(t *testing.T) {
	testbed.Need(t, testbed.Curl)
	testbed.Everywhere(t, func(t *testing.T, target testbed.Target) {
		f := target.New(t)
		s, secret := newAPI(t, f, nil)
		r := f.Run(`echo "$API_KEY"; `+curlWithKey+"https://site.test:$PORT/tls; "+curlWithKey+"$API_KEY_BASE_URL/base; env", s.flags(brokered)...)
		masked := "Bearer " + strings.Repeat("*", len(secret)) + "\n"
		if r.WantExit(0).WantQuiet(); !strings.HasPrefix(r.Stdout, placeholder+"\n"+masked+masked) || strings.Contains(r.Stdout, secret) {
			t.Errorf("want only the placeholder and the masks inside\n%s", r)
		}
		s.wantRequests("GET /tls", "GET /base")
		for _, request := range s.received() {
			if got := request.Header.Get("Authorization"); got != "Bearer "+secret {
				t.Errorf("%s came with %q", request.URL, got)
			}
		}
	})
}
