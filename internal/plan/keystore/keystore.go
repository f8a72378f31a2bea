// Package keystore reads the certificates in Java's trust stores, and writes such a store.
package keystore

import (
	"bytes"
	"crypto/sha1"
	"encoding/asn1"
	"encoding/binary"
	"encoding/pem"
	"strconv"
)

const (
	// jksHeader is the magic number and version 2.
	jksHeader = "\xfe\xed\xfe\xed\x00\x00\x00\x02"
	// jksMark precedes each certificate's length in JKS, and pkcs12Mark, an object identifier, each one in PKCS #12.
	jksMark    = "\x00\x05X.509"
	pkcs12Mark = "\x06\x0a\x2a\x86\x48\x86\xf7\x0d\x01\x09\x16\x01"
)

// Certificates returns the certificates that a JKS or PKCS #12 store holds unencrypted, and never a key.
func Certificates(store []byte) (found [][]byte) {
	mark, next := pkcs12Mark, nextInPKCS12
	if bytes.HasPrefix(store, []byte(jksHeader)) {
		mark, next = jksMark, nextInJKS
	}
	for {
		_, rest, marked := bytes.Cut(store, []byte(mark))
		if !marked {
			return found
		}
		var certificate []byte
		if certificate, store = next(rest); certificate == nil {
			return nil
		}
		found = append(found, certificate)
	}
}

func nextInJKS(data []byte) (certificate, rest []byte) {
	if len(data) < 4 || int64(binary.BigEndian.Uint32(data)) > int64(len(data)-4) {
		return nil, nil
	}
	end := 4 + binary.BigEndian.Uint32(data)
	return data[4:end], data[end:]
}

func nextInPKCS12(data []byte) (certificate, rest []byte) {
	rest, err := asn1.UnmarshalWithParams(data, &certificate, "explicit,tag:0")
	if err != nil {
		return nil, nil
	}
	return certificate, rest
}

// FromPEM returns the certificates in a bundle.
func FromPEM(bundle []byte) (found [][]byte) {
	for block, rest := pem.Decode(bundle); block != nil; block, rest = pem.Decode(rest) {
		if block.Type == "CERTIFICATE" {
			found = append(found, block.Bytes)
		}
	}
	return found
}

// Encode returns a JKS store, which every Java reads, that trusts certificates. It has Java's usual password.
func Encode(certificates [][]byte) []byte {
	const trustedEntry = 2
	order := binary.BigEndian
	store := order.AppendUint32([]byte(jksHeader), uint32(len(certificates)))
	for i, certificate := range certificates {
		alias := strconv.Itoa(i)
		store = append(order.AppendUint16(order.AppendUint32(store, trustedEntry), uint16(len(alias))), alias...)
		store = append(order.AppendUint64(store, 0), jksMark...) // The date of entry is zero.
		store = append(order.AppendUint32(store, uint32(len(certificate))), certificate...)
	}
	// The checksum starts with the password in UTF-16, and a phrase that the format fixes.
	sum := sha1.New()
	sum.Write([]byte("\x00c\x00h\x00a\x00n\x00g\x00e\x00i\x00tMighty Aphrodite"))
	sum.Write(store)
	return sum.Sum(store)
}
