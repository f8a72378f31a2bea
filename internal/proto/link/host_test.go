package link

import (
	"bytes"
	"io"
	"sync"
	"testing"
)

func frame(lane Lane, body string) []byte {
	made := append(make([]byte, HeaderSize), body...)
	PutHeader(made, lane)
	return made
}

// recording is a port that says what it holds, and ends.
type recording struct{ io.Reader }

func (recording) Write(data []byte) (int, error) { return len(data), nil }
func (recording) Close() error                   { return nil }

func hear(said []byte) (lanes [Control]string, host *Host) {
	host = NewHost(recording{bytes.NewReader(said)})
	var reading sync.WaitGroup
	for lane := range Control {
		reading.Go(func() {
			content, _ := io.ReadAll(host.Lane(lane))
			lanes[lane] = string(content)
		})
	}
	reading.Wait()
	return lanes, host
}

func TestLanesStayApartUntilAFrameIsBad(t *testing.T) {
	good := bytes.Join([][]byte{frame(Live, "a"), frame(Stream, "b"), frame(Live, "c")}, nil)
	for name, bad := range map[string][]byte{
		"no such lane": frame(Control+1, "x"), "empty": frame(Live, ""), "too long": frame(Live, string(make([]byte, MaxBody+1))),
		"answers that nobody awaits": bytes.Repeat(frame(Control, "x"), 2),
	} {
		lanes, host := hear(bytes.Join([][]byte{good, bad, frame(Cached, "late")}, nil))
		if want := [Control]string{Stream: "b", Live: "ac"}; lanes != want || !host.IsLost() {
			t.Errorf("%s: got %q, want %q and a lost port", name, lanes, want)
		}
	}
}

func FuzzPort(f *testing.F) {
	f.Add(append(frame(Stream, "text"), frame(Control, "\x04")...))
	f.Fuzz(func(t *testing.T, said []byte) {
		lanes, host := hear(said)
		if heard := len(lanes[Stream]) + len(lanes[Live]) + len(lanes[Cached]); heard > len(said) || !host.IsLost() {
			t.Errorf("%d bytes of %d were heard; lost: %t", heard, len(said), host.IsLost())
		}
	})
}
