package broker

import (
	"bytes"
	"cmp"
	"crypto/x509"
	"encoding/pem"
	"os"
	"path/filepath"
	"runtime"
	"slices"

	"github.com/cordon-sandbox/cordon/internal/base/textfile"
)

// maxBundle bounds a file of certificates.
const maxBundle = 16 << 20

// Bundle returns the host's roots followed by the sandbox's authority, and the
// path of the distribution's bundle, or "" if there is none.
func (b *Broker) Bundle() (pem []byte, systemPath string) {
	systemPath = systemBundle()
	roots, err := textfile.Bytes(cmp.Or(b.options.Getenv("SSL_CERT_FILE"), systemPath), maxBundle)
	if err != nil {
		return b.CertificatePEM(), systemPath
	}
	return slices.Concat(withoutKeys(roots), []byte("\n"), b.CertificatePEM()), systemPath
}

// withoutKeys keeps a private key that shares the host's file out of the sandbox.
func withoutKeys(data []byte) []byte {
	if !bytes.Contains(data, []byte("PRIVATE KEY")) {
		return data
	}
	var out []byte
	for block, rest := pem.Decode(data); block != nil; block, rest = pem.Decode(rest) {
		if block.Type == "CERTIFICATE" {
			out = append(out, pem.EncodeToMemory(block)...)
		}
	}
	return out
}

func systemBundle() string {
	for _, path := range []string{
		"/etc/ssl/certs/ca-certificates.crt",                // Debian, Arch, Alpine
		"/etc/pki/tls/certs/ca-bundle.crt",                  // Red Hat
		"/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem", // Fedora
		"/etc/ssl/ca-bundle.pem",                            // SUSE
		"/etc/ssl/cert.pem",                                 // macOS
	} {
		if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() {
			return path
		}
	}
	return ""
}

// loadRoots returns the roots that verify upstream servers, or nil for the
// platform's verifier. A file that cannot be read adds no trust.
func loadRoots(getenv func(string) string) *x509.CertPool {
	file, dirs := getenv("SSL_CERT_FILE"), getenv("SSL_CERT_DIR")
	if file == "" && dirs == "" && runtime.GOOS != "linux" {
		return nil
	}
	files := []string{cmp.Or(file, systemBundle())}
	for _, dir := range filepath.SplitList(dirs) {
		entries, _ := os.ReadDir(dir)
		for _, entry := range entries {
			files = append(files, filepath.Join(dir, entry.Name()))
		}
	}
	pool := x509.NewCertPool()
	for _, name := range files {
		if data, err := textfile.Bytes(name, maxBundle); err == nil {
			pool.AppendCertsFromPEM(data)
		}
	}
	return pool
}
