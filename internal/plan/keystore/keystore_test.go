package keystore

import (
	"bytes"
	"slices"
	"testing"
)

func FuzzCertificatesSurviveEncoding(f *testing.F) {
	f.Add(Encode([][]byte{[]byte("one"), []byte(jksMark)}))
	f.Add([]byte(jksHeader + jksMark + "\xff\xff\xff\xff"))
	f.Add([]byte(pkcs12Mark + "\xa0\x05\x04\x03one"))
	f.Fuzz(func(t *testing.T, store []byte) {
		for _, want := range [][][]byte{Certificates(store), {append([]byte{0x30}, store...)}} {
			if got := Certificates(Encode(want)); !slices.EqualFunc(got, want, bytes.Equal) {
				t.Errorf("got %q, want %q", got, want)
			}
		}
	})
}
