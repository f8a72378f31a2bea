package gateway

import (
	"context"
	"errors"
	"io"
	"net"
	"net/netip"
	"slices"
	"syscall"
	"testing"

	"github.com/cordon-sandbox/cordon/internal/policy/hosts"
)

func TestDecisions(t *testing.T) {
	server := listen(t, echo)
	pinned := Options{Pins: map[string]netip.Addr{"db.test": netip.MustParseAddr("10.0.0.7")}}
	listens := func(uint16) bool { return true }
	answer := func(yes bool) Options {
		return Options{HostListens: listens, Ask: func(context.Context, hosts.Endpoint, string, string) bool { return yes }}
	}
	for _, c := range []struct {
		rules, host string
		opts        Options
		err         error
		story       string
	}{
		{"", "a.test", Options{}, ErrRefused, "refused a.test:443 (--allow-host a.test:443)"},
		{"a.test", "A.test.", Options{}, nil, "resolve a.test, dial 8.8.8.8:443"},
		{"a.test", "a.test\x00", Options{}, ErrRefused, `refused "a.test\x00":443 ()`},
		{"", "a.test", answer(true), nil, "resolve a.test, dial 8.8.8.8:443"},
		{"", "a.test", answer(false), ErrRefused, ""},
		{"!a.test", "a.test", answer(true), ErrRefused, "refused a.test:443 ()"},
		{"*.test", "missing.test", Options{}, syscall.EHOSTUNREACH, "resolve missing.test"},
		{"*.test", "private.test", answer(true), ErrRefused, "resolve private.test, refused private.test:443 (--allow-host 10.0.0.5:443)"},
		{"*.test 10.0.0.0/8", "private.test", Options{}, nil, "resolve private.test, dial 10.0.0.5:443"},
		{"*.test", "loop.test", Options{}, ErrRefused, "resolve loop.test, refused loop.test:443 (--allow-host 127.0.0.1:443)"},
		{"*.test", "own.test", Options{}, ErrRefused, "resolve own.test, refused own.test:443 (--allow-host 9.9.9.9:443)"},
		{"*.test", "mixed.test", Options{}, nil, "resolve mixed.test, dial 8.8.8.8:443"},
		{"*.test !8.8.8.8", "nat.test", Options{}, ErrRefused, "resolve nat.test, refused nat.test:443 ()"},
		{"*.test", "dual.test", Options{}, nil, "resolve dual.test, dial [2600::1]:443, dial 8.8.8.8:443"},
		{"db.test", "db.test", pinned, nil, "dial 10.0.0.7:443"},
		{"", "db.test", pinned, ErrRefused, "refused db.test:443 (--allow-host db.test:443)"},
		{"db.test !10.0.0.0/8", "db.test", pinned, ErrRefused, "refused db.test:443 ()"},
		{"", "private.test", Options{Open: true}, nil, "resolve private.test, dial 10.0.0.5:443"},
		{"!a.test", "a.test", Options{Open: true}, ErrRefused, "refused a.test:443 ()"},
		{"", "127.0.0.1", Options{}, syscall.ECONNREFUSED, ""},
		{"", "0.0.0.0", Options{HostListens: listens}, ErrRefused, "refused localhost:443 (--host-port 443)"},
		{"", "127.0.0.9", answer(true), nil, "dial 127.0.0.1:443"},
		{"!localhost", "app.localhost", answer(true), ErrRefused, "refused localhost:443 ()"},
		{"localhost", "app.localhost", Options{}, nil, "dial 127.0.0.1:443"},
	} {
		c.opts.Rules = rules(t, c.rules)
		w := newWorld(t, server, c.opts)
		ticket, err := w.Admit(t.Context(), c.host, 443, "test")
		if err == nil {
			err = ticket.Wait(t.Context())
			ticket.Cancel()
		}
		if !errors.Is(err, c.err) || w.story() != c.story || w.Gateway.open.Load() != 0 {
			t.Errorf("%q with rules %q: %v after %q, want %v after %q", c.host, c.rules, err, w.story(), c.err, c.story)
		}
	}
}

func TestNothingConnectsUnrecorded(t *testing.T) {
	var outcomes []string
	w := newWorld(t, "", Options{Rules: rules(t, "8.8.8.8"), Record: func(_ hosts.Endpoint, _, outcome string) error {
		outcomes = append(outcomes, outcome)
		return syscall.ENOSPC
	}})
	for _, host := range []string{"8.8.8.8", "a.test"} {
		if _, err := w.Admit(t.Context(), host, 80, "test"); !errors.Is(err, ErrRefused) {
			t.Errorf("%s: %v", host, err)
		}
	}
	if !slices.Equal(outcomes, []string{OutcomeAllowed, OutcomeRefused}) {
		t.Errorf("recorded %v", outcomes)
	}
}

func TestAFailedDialResetsTheClient(t *testing.T) {
	ticket, err := newWorld(t, "", Options{Open: true}).Admit(t.Context(), "a.test", 22, "test")
	check(t, err)
	for range 2 {
		if err := ticket.Wait(t.Context()); !errors.Is(err, syscall.ECONNREFUSED) {
			t.Errorf("Wait gave %v", err)
		}
	}
	conn, err := net.Dial("tcp", listen(t, ticket.Serve))
	if err == nil {
		defer conn.Close()
		_, err = io.ReadAll(conn)
	}
	if err == nil {
		t.Error("the client saw a clean end")
	}
}

func TestCloseEndsConnectionsAndQuestions(t *testing.T) {
	var w *world
	w = newWorld(t, listen(t, echo), Options{Rules: rules(t, "a.test:22"), Ask: func(ctx context.Context, _ hosts.Endpoint, _, _ string) bool {
		w.Close()
		<-ctx.Done()
		return false
	}})
	conn := w.open(t, "a.test", 22)
	for _, host := range []string{"b.test", "a.test"} {
		if _, err := w.Admit(t.Context(), host, 22, "test"); err == nil {
			t.Errorf("%s was admitted", host)
		}
	}
	if _, err := conn.Read(make([]byte, 1)); err == nil {
		t.Error("the connection lives on")
	}
}

func TestConnectionLimit(t *testing.T) {
	w := newWorld(t, "", Options{Open: true, Intercepts: func(hosts.Endpoint) bool { return true },
		Intercept: func(net.Conn, hosts.Endpoint, string, func(context.Context, hosts.Endpoint) (net.Conn, error)) {}})
	var last *Ticket
	var err error
	for range MaxConnections {
		last, err = w.Admit(t.Context(), "a.test", 443, "test")
		check(t, err)
	}
	if _, err := w.Admit(t.Context(), "a.test", 443, "test"); !errors.Is(err, syscall.EMFILE) {
		t.Errorf("one more gave %v", err)
	}
	contains(t, say(must(net.Dial("tcp", w.proxyPort(t))), ""), "503")
	last.Cancel()
	_, err = w.Admit(t.Context(), "a.test", 443, "test")
	check(t, err)
}

func TestTheBrokersDialIsChecked(t *testing.T) {
	w := newWorld(t, listen(t, echo), Options{
		Rules:      rules(t, "a.test private.test"),
		Intercepts: func(e hosts.Endpoint) bool { return e.Host == "a.test" },
		Intercept: func(client net.Conn, _ hosts.Endpoint, _ string, dial func(context.Context, hosts.Endpoint) (net.Conn, error)) {
			for _, host := range []string{"a.test", "private.test", "b.test", "localhost"} {
				if conn, err := dial(t.Context(), hosts.Endpoint{Host: host, Port: 443}); err == nil {
					conn.Close()
					_, _ = io.WriteString(client, host)
				}
			}
		}})
	if got := say(w.open(t, "a.test", 80), ""); got != "a.test" {
		t.Errorf("reached %q: %s", got, w.story())
	}
}
