package wire

import (
	"bytes"
	"encoding/binary"
	"reflect"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/cordon-sandbox/cordon/internal/policy"
)

const notUTF8 = "caf\xe9\xff"

func framed[M Request | Control | Event | Call | Reply](t testing.TB, message M) []byte {
	t.Helper()
	var frame bytes.Buffer
	if err := Send(&frame, message); err != nil {
		t.Fatal(err)
	}
	return frame.Bytes()
}

func roundTrip[M Request | Control | Event | Call | Reply](t *testing.T, sent M) {
	t.Helper()
	// Raw bytes follow a Stream request, so Receive must leave them.
	const rest = "what follows"
	stream := bytes.NewBuffer(append(framed(t, sent), rest...))
	got, err := Receive[M](iotest.HalfReader(stream), MaxToGuest)
	if err != nil || !reflect.DeepEqual(got, sent) || stream.String() != rest {
		t.Errorf("sent %+v, got %+v, %v, with %d bytes left", sent, got, err, stream.Len())
	}
}

func TestMessagesArriveByteForByte(t *testing.T) {
	roundTrip(t, Request{Exec: &Exec{ID: 1, Args: []string{notUTF8, ""}, Env: []string{"A=" + notUTF8}, Stdio: [3]Stdio{Null, Relayed, Terminal}}})
	roundTrip(t, Request{Setup: &Setup{Wall: Landlock, Marker: 1 << 63, Policy: &policy.Policy{
		Rules:  []policy.Rule{{Path: "/" + notUTF8, Writable: true, Source: policy.User}},
		Copies: []policy.Copy{{Path: "/a", Content: []byte{0, 0xff}}}, Limits: policy.Limits{CPUs: 0.1},
	}}})
	roundTrip(t, Control{Signal: 2, Resize: &WindowSize{Rows: 24, Columns: 80}})
	roundTrip(t, Event{Failure: notUTF8, Status: StatusNotFound})
	roundTrip(t, Call{Blocked: &Blocked{Op: policy.Write, Target: policy.Target{Path: notUTF8, Kind: policy.Graft}}})
	roundTrip(t, Reply{Grants: []policy.Rule{{Path: notUTF8}}})
}

func TestLongListsArrive(t *testing.T) {
	// The CBOR library's default stops at 131,072 items.
	roundTrip(t, Request{Exec: &Exec{Args: make([]string, 140_000)}})
}

func TestSizeLimit(t *testing.T) {
	frame := framed(t, Event{Ready: true})
	size := uint32(len(frame) - 4)
	if _, err := Receive[Event](bytes.NewReader(frame), size); err != nil {
		t.Errorf("at the limit: %v", err)
	}
	stream := bytes.NewReader(frame)
	if _, err := Receive[Event](stream, size-1); err == nil || !strings.Contains(err.Error(), "over the limit") || stream.Len() != int(size) {
		t.Errorf("over the limit: %v, with %d of %d bytes unread", err, stream.Len(), size)
	}
}

func TestCutFramesAreErrors(t *testing.T) {
	frame := framed(t, Event{Exited: true})
	for size := range frame {
		if got, err := Receive[Event](bytes.NewReader(frame[:size]), MaxFromGuest); err == nil {
			t.Errorf("%d bytes gave %+v", size, got)
		}
	}
}

// FuzzReceive covers the two messages that come from the untrusted guest.
func FuzzReceive(f *testing.F) {
	f.Add(framed(f, Event{Failure: notUTF8, Status: -1}))
	f.Add(framed(f, Call{Blocked: &Blocked{Process: "sh"}, SeedCache: "/c"}))
	f.Add([]byte("\xff\xff\xff\xff"))
	f.Add([]byte("\x00\x00\x00\x05\x9a\x03\xff\xff\xff"))
	f.Fuzz(func(t *testing.T, input []byte) {
		checkReceive[Event](t, input)
		checkReceive[Call](t, input)
	})
}

func checkReceive[M Request | Control | Event | Call | Reply](t *testing.T, input []byte) {
	stream := bytes.NewReader(input)
	message, err := Receive[M](stream, MaxFromGuest)
	taken := len(input) - stream.Len()
	if taken > 4+MaxFromGuest || err == nil && taken != 4+int(binary.BigEndian.Uint32(input)) {
		t.Fatalf("took %d bytes", taken)
	}
	if err == nil {
		roundTrip(t, message)
	}
}
