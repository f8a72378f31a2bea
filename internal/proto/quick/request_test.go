package quick

import (
	"reflect"
	"strings"
	"testing"
)

func FuzzRequest(f *testing.F) {
	f.Add("/work", "", "A=\xff", []byte("d/\x00a\x00\x00"))
	f.Fuzz(func(t *testing.T, dir, arg, variable string, rubbish []byte) {
		if r, valid := Decode(rubbish); valid && len(r.Args) == 0 {
			t.Fatalf("%q is taken for a request with no command", rubbish)
		}
		if strings.Contains(dir+arg+variable, "\x00") {
			return
		}
		want := Request{dir, []string{arg, arg}, []string{variable}}
		if got, valid := Decode(Encode(want)); !valid || !reflect.DeepEqual(got, want) {
			t.Fatalf("got %q, want %q", got, want)
		}
	})
}
