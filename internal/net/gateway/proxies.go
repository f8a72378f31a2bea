package gateway

import (
	"cmp"
	"crypto/x509"
	"fmt"
	"net/url"
	"strings"
	"sync"

	"github.com/cordon-sandbox/cordon/internal/base/hint"
	"github.com/cordon-sandbox/cordon/internal/base/textfile"
	"github.com/cordon-sandbox/cordon/internal/policy/hosts"
)

// proxy is an upstream proxy.
type proxy struct {
	scheme string // http, https or socks5
	at     hosts.Endpoint
	user   *url.Userinfo
}

// proxies are the host's proxy settings.
type proxies struct {
	plain, other *proxy
	bypass       func() func(hosts.Endpoint) bool
	roots        func() (*x509.CertPool, error)
}

func readProxies(override string, getenv func(string) string) (p proxies, err error) {
	either := func(name string) string {
		return strings.TrimSpace(cmp.Or(getenv(strings.ToLower(name)), getenv(name)))
	}
	p.roots = sync.OnceValues(func() (*x509.CertPool, error) { return loadRoots(getenv("SSL_CERT_FILE")) })
	p.bypass = sync.OnceValue(func() func(hosts.Endpoint) bool {
		if override != "" {
			return parseNoProxy("") // A proxy given by name may be a filter: nothing goes round it.
		}
		return parseNoProxy(either("NO_PROXY"))
	})
	read := func(variable string) (*proxy, error) {
		if override != "" {
			return parseProxy("the proxy", override)
		}
		for _, name := range [...]string{variable, "ALL_PROXY"} {
			if text := either(name); text != "" {
				return parseProxy(name, text)
			}
		}
		return nil, nil
	}
	if p.plain, err = read("HTTP_PROXY"); err == nil {
		p.other, err = read("HTTPS_PROXY")
	}
	return p, err
}

// choose returns the proxy for r, or nil to go direct.
func (p proxies) choose(r request) *proxy {
	chosen := p.other
	if r.isPlainHTTP() {
		chosen = p.plain
	}
	if chosen == nil || p.bypass()(r.to) {
		return nil
	}
	return chosen
}

func (r request) isPlainHTTP() bool { return r.plainHTTP || r.to.Port == 80 }

// parseProxy quotes no part of text in its errors: in a malformed URL the
// password may be anywhere.
func parseProxy(source, text string) (*proxy, error) {
	malformed := func(why string) error {
		return hint.Wrap(fmt.Errorf("%s %s", source, why),
			"write http://[USER:PASSWORD@]HOST:PORT, or https:// or socks5://, and percent-encode the password")
	}
	if !strings.Contains(text, "://") {
		text = "http://" + text
	}
	u, err := url.Parse(text)
	if err != nil || strings.Contains(u.Path+u.RawQuery+u.Fragment, "@") {
		return nil, malformed("is not a URL")
	}
	p := &proxy{scheme: u.Scheme, user: u.User}
	var port uint16
	switch u.Scheme {
	case "http":
		port = 80
	case "https":
		port = 443
	case "socks5", "socks5h", "socks":
		p.scheme, port = "socks5", 1080
	default:
		return nil, malformed("has an unsupported scheme")
	}
	if p.at, err = hosts.ParseEndpoint(u.Host, port); err != nil {
		return nil, malformed("has a bad host or port")
	}
	return p, nil
}

// parseNoProxy reads a list as curl does: a name covers its subdomains, and an
// entry that makes no sense is skipped.
func parseNoProxy(text string) func(hosts.Endpoint) bool {
	var list hosts.List // Of denies, because those cover every port.
	for entry := range strings.FieldsSeq(strings.ReplaceAll(text, ",", " ")) {
		if entry == "*" {
			return func(hosts.Endpoint) bool { return true }
		}
		entry = strings.TrimLeft(entry, "*.")
		for _, form := range [...]string{entry, "*." + entry} {
			if rule, err := hosts.ParseRule(form); err == nil {
				list.Deny = append(list.Deny, rule)
			}
		}
	}
	return func(e hosts.Endpoint) bool {
		_, _, listed := list.Decide(e)
		return listed
	}
}

// loadRoots returns the system's authorities together with those in file.
func loadRoots(file string) (*x509.CertPool, error) {
	roots, err := x509.SystemCertPool()
	if err != nil {
		roots = x509.NewCertPool()
	}
	if file == "" {
		return roots, nil
	}
	const maxBundle = 16 << 20
	pem, err := textfile.Bytes(file, maxBundle)
	if err != nil {
		return nil, fmt.Errorf("SSL_CERT_FILE cannot be read: %w", err)
	}
	roots.AppendCertsFromPEM(pem)
	return roots, nil
}
