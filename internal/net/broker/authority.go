package broker

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"strings"
	"sync"
	"time"

	"github.com/cordon-sandbox/cordon/internal/policy/hosts"
	"github.com/cordon-sandbox/cordon/internal/policy/netrules"
)

const (
	day = 24 * time.Hour
	// maxLeaves bounds the cache, since a wildcard has endless names.
	maxLeaves = 256
)

// An authority signs for the intercepted hosts. Its key is never written down.
type authority struct {
	key  *ecdsa.PrivateKey
	cert *x509.Certificate

	mu     sync.Mutex
	leaves map[string]*tls.Certificate
}

func newAuthority(intercepted []hosts.Rule) (*authority, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	template := &x509.Certificate{
		// Clients find an issuer by name, so nested sandboxes need different ones.
		Subject:               pkix.Name{CommonName: "Cordon sandbox CA " + rand.Text()[:8]},
		NotBefore:             time.Now().Add(-day),
		NotAfter:              time.Now().Add(3650 * day),
		KeyUsage:              x509.KeyUsageCertSign,
		BasicConstraintsValid: true,
		IsCA:                  true,
		MaxPathLenZero:        true,
		PermittedDNSDomains:   permittedDomains(intercepted),
	}
	der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err != nil {
		return nil, err
	}
	cert, err := x509.ParseCertificate(der)
	return &authority{key: key, cert: cert, leaves: map[string]*tls.Certificate{}}, err
}

// permittedDomains returns the names that rules cover, or nil to permit all.
// A rule that covers addresses lifts the constraint, as clients differ on those.
func permittedDomains(rules []hosts.Rule) []string {
	var domains []string
	for _, rule := range rules {
		e, err := hosts.ParseEndpoint(strings.TrimPrefix(rule.String(), "*."), 443)
		if err != nil || e.IsLocal() || net.ParseIP(e.Host) != nil || !netrules.MadeOf(e.Host, "-.") {
			return nil
		}
		domains = append(domains, e.Host)
	}
	return domains
}

func (a *authority) leaf(host string) (*tls.Certificate, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if c := a.leaves[host]; c != nil && time.Until(c.Leaf.NotAfter) > day {
		return c, nil
	}
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	template := &x509.Certificate{
		Subject:               pkix.Name{Organization: []string{"Cordon sandbox"}},
		NotBefore:             time.Now().Add(-day),
		NotAfter:              time.Now().Add(30 * day),
		KeyUsage:              x509.KeyUsageDigitalSignature,
		ExtKeyUsage:           []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
		BasicConstraintsValid: true,
	}
	if ip := net.ParseIP(host); ip != nil {
		template.IPAddresses = []net.IP{ip}
	} else {
		template.DNSNames = []string{host}
	}
	der, err := x509.CreateCertificate(rand.Reader, template, a.cert, key.Public(), a.key)
	if err != nil {
		return nil, err
	}
	cert, err := x509.ParseCertificate(der)
	if err != nil {
		return nil, err
	}
	if len(a.leaves) >= maxLeaves {
		clear(a.leaves)
	}
	a.leaves[host] = &tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key, Leaf: cert}
	return a.leaves[host], nil
}

// CertificatePEM returns the certificate of the sandbox's authority.
func (b *Broker) CertificatePEM() []byte {
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: b.authority.cert.Raw})
}
