package relay

import (
	"bytes"
	"crypto/rand"
	"io"
	"net"
	"testing"

	"github.com/hashicorp/yamux"
)

func must[T io.Closer](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func tcpPair(t testing.TB) (near, far net.Conn) {
	l := must(net.Listen("tcp", "127.0.0.1:0"))
	defer l.Close()
	near, far = must(net.Dial("tcp", l.Addr().String())), must(l.Accept())
	t.Cleanup(func() { near.Close(); far.Close() })
	return near, far
}

func streamPair(t testing.TB) (near, far net.Conn) {
	a, b := tcpPair(t)
	config := yamux.DefaultConfig()
	config.LogOutput = io.Discard
	return must(must(yamux.Client(a, config)).Open()), must(must(yamux.Server(b, config)).Accept())
}

type pairer func(testing.TB) (near, far net.Conn)

func joined(t testing.TB, pair pairer) (client, server net.Conn, counts <-chan [2]int64) {
	client, a := pair(t)
	b, server := tcpPair(t)
	done := make(chan [2]int64, 1)
	go func() {
		sent, received := Join(a, b)
		done <- [2]int64{sent, received}
	}()
	return client, server, done
}

func TestAnAnswerFollowsAHalfClose(t *testing.T) {
	for name, pair := range map[string]pairer{"tcp": tcpPair, "stream": streamPair} {
		client, server, counts := joined(t, pair)
		question := make([]byte, 9<<20)
		rand.Read(question)
		go func() {
			_, _ = client.Write(question)
			CloseWrite(client)
		}()
		if got, err := io.ReadAll(server); err != nil || !bytes.Equal(got, question) {
			t.Fatalf("%s: the server read %d bytes, %v", name, len(got), err)
		}
		_, _ = io.WriteString(server, "answer")
		server.Close()
		if got, err := io.ReadAll(client); err != nil || string(got) != "answer" {
			t.Errorf("%s: the client read %q, %v", name, got, err)
		}
		if got := <-counts; got != [2]int64{9 << 20, 6} {
			t.Errorf("%s: counted %v", name, got)
		}
	}
}

func TestAResetIsNotAnEnd(t *testing.T) {
	client, server, counts := joined(t, tcpPair)
	Reset(server)
	if _, err := io.ReadAll(client); err == nil {
		t.Error("the client saw a clean end")
	}
	<-counts
}

func TestAWriterLearnsThatItsPeerHasGone(t *testing.T) {
	client, server, counts := joined(t, tcpPair)
	server.Close()
	if n, err := io.CopyN(client, rand.Reader, 1<<30); err == nil {
		t.Errorf("wrote %d bytes to nobody", n)
	}
	<-counts
}

func BenchmarkBulk(b *testing.B) {
	through := func(pair pairer) pairer {
		return func(t testing.TB) (net.Conn, net.Conn) {
			client, server, _ := joined(t, pair)
			return client, server
		}
	}
	for name, pair := range map[string]pairer{"direct": tcpPair, "joined": through(tcpPair), "stream": through(streamPair)} {
		b.Run(name, func(b *testing.B) {
			client, server := pair(b)
			in, out := make([]byte, 128<<10), make([]byte, 128<<10)
			go func() {
				for err := error(nil); err == nil; {
					_, err = client.Write(out)
				}
			}()
			b.SetBytes(int64(len(in)))
			for b.Loop() {
				if _, err := io.ReadFull(server, in); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
