package broker

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"io"
	"net/http"
	"strings"
	"testing"
)

func TestResponsesAreScrubbed(t *testing.T) {
	bothProtocols(t, func(t *testing.T, h2 bool) {
		f := newFixture(t, Options{}, func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Echo", dummy)
			w.Header().Set("Trailer", "Late")
			w.Header().Set("Content-Encoding", r.URL.Path[1:])
			w.WriteHeader(http.StatusTooManyRequests)
			body := []byte("<" + dummy + ">dumm")
			if r.URL.Path == "/gzip" {
				var packed bytes.Buffer
				z := gzip.NewWriter(&packed)
				_, _ = z.Write(body)
				z.Close()
				body = packed.Bytes()
			}
			for _, c := range body {
				_, _ = w.Write([]byte{c})
				w.(http.Flusher).Flush()
			}
			w.Header().Set("Late", dummy)
		})
		for _, encoding := range []string{"identity", "gzip"} {
			got := f.send(f.transport(h2), request("GET https://api.test/"+encoding, "Accept-Encoding: br, gzip"))
			if want := masked(dummy); got.status != 429 || got.body != "<"+want+">dumm" || got.header.Get("Echo") != want || got.trailer.Get("Late") != want {
				t.Errorf("%s: %+v", encoding, got)
			}
			if asked := f.received().Header.Get("Accept-Encoding"); asked != "gzip" {
				t.Errorf("asked for %q", asked)
			}
		}
		if got := f.send(f.transport(h2), request("GET https://api.test/br")); got.status != http.StatusBadGateway {
			t.Errorf("an unreadable encoding: %+v", got)
		}
	})
}

func TestRedirectIsHandedBack(t *testing.T) {
	f := newFixture(t, Options{}, http.RedirectHandler("https://other.test/", http.StatusFound).ServeHTTP)
	if got := f.do("GET https://api.test", "Api-Key: "+placeholder); got.header.Get("Location") != "https://other.test/" || f.received().Host != "api.test" {
		t.Errorf("got %+v", got)
	}
}

// Each event is sent only after the last has come back, so buffering would hang.
func TestStreamsBothWaysAndShowsACut(t *testing.T) {
	bothProtocols(t, func(t *testing.T, h2 bool) {
		f := newFixture(t, Options{}, func(w http.ResponseWriter, r *http.Request) {
			w.(http.Flusher).Flush()
			for lines := bufio.NewScanner(r.Body); lines.Scan(); {
				_, _ = io.WriteString(w, "data: "+lines.Text()+"\n")
				w.(http.Flusher).Flush()
			}
			panic(http.ErrAbortHandler)
		})
		body, send := io.Pipe()
		response, err := f.transport(h2).RoundTrip(must(http.NewRequest(http.MethodPost, "https://api.test", body)))
		if err != nil {
			t.Fatal(err)
		}
		defer response.Body.Close()
		events := bufio.NewReader(response.Body)
		for _, text := range []string{"one\n", "two\n"} {
			_, _ = io.WriteString(send, text)
			if got, err := events.ReadString('\n'); got != "data: "+text {
				t.Fatalf("got %q, %v", got, err)
			}
		}
		send.Close()
		if _, err := io.ReadAll(events); err == nil {
			t.Error("a cut response looks whole")
		}
	})
}

func TestWebSocket(t *testing.T) {
	const text, ping = 1, frameFinal | 9
	f := newFixture(t, Options{}, func(w http.ResponseWriter, _ *http.Request) {
		conn, buffered, _ := http.NewResponseController(w).Hijack()
		defer conn.Close()
		_, _ = io.WriteString(conn, "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n")
		_, _ = buffered.ReadByte()
		_, _ = conn.Write(encodeFrame(text, []byte("<"+dummy[:9])))
		_, _ = conn.Write(encodeFrame(ping, []byte(dummy)))
		_, _ = conn.Write(encodeFrame(frameFinal, []byte(dummy[9:]+">")))
		_, _ = conn.Write(encodeFrame(frameFinal|0x40|text, []byte("compressed")))
	})
	response, err := f.transport(true).RoundTrip(request("GET https://api.test", "Connection: Upgrade", "Upgrade: websocket",
		"Sec-WebSocket-Extensions: permessage-deflate", "Authorization: Bearer "+placeholder))
	if err != nil || response.StatusCode != http.StatusSwitchingProtocols {
		t.Fatal(response, err)
	}
	defer response.Body.Close()
	_, _ = response.Body.(io.Writer).Write([]byte{0})
	got, _ := io.ReadAll(response.Body)
	if want := "\x01\x01<" + string(encodeFrame(ping, []byte(masked(dummy)))) + string(encodeFrame(frameFinal, []byte(masked(dummy)+">"))); string(got) != want {
		t.Errorf("got %q, want %q", got, want)
	}
	if h := f.received().Header; h.Get("Sec-WebSocket-Extensions") != "" || h.Get("Authorization") != "Bearer "+dummy {
		t.Errorf("the server got %v", h)
	}
}

func TestLongFrameIsScrubbedAcrossItsPieces(t *testing.T) {
	var out bytes.Buffer
	filler := strings.Repeat(".", maxFragment-5)
	_ = scrubFrames(&out, bytes.NewReader(encodeFrame(frameFinal|2, []byte(filler+dummy))), dummyForms())
	if want := string(encodeFrame(2, []byte(filler))) + string(encodeFrame(frameFinal, []byte(masked(dummy)))); out.String() != want {
		t.Errorf("got %d bytes, ending in %q", out.Len(), out.Bytes()[max(out.Len()-50, 0):])
	}
}

func FuzzScrubFrames(f *testing.F) {
	f.Add(encodeFrame(frameFinal|1, []byte(dummy)))
	f.Add(encodeFrame(2, []byte(strings.Repeat(dummy, 9))))
	forms := dummyForms()
	f.Fuzz(func(t *testing.T, data []byte) {
		var out bytes.Buffer
		_ = scrubFrames(&out, bytes.NewReader(data), forms)
		for out.Len() > 0 {
			_, size, err := readFrameHeader(&out)
			if payload := out.Next(int(size)); err != nil || len(payload) != int(size) || bytes.Contains(payload, []byte(dummy)) {
				t.Fatalf("frame %q, %v", payload, err)
			}
		}
	})
}
