//go:build unix

package supervisor

import (
	"bytes"
	"encoding/binary"
	"io"
	"net"
	"runtime"
	"slices"
	"testing"
	"time"

	"github.com/cordon-sandbox/cordon/internal/policy"
	"github.com/cordon-sandbox/cordon/internal/proto/wire"
)

// pipeGuest is a guest whose every byte the test writes.
type pipeGuest struct{ near net.Conn }

func (g pipeGuest) Stream() io.ReadWriteCloser { return g.near }
func (pipeGuest) Complete(*wire.Setup) error   { return nil }
func (pipeGuest) LimitHit() string             { return "" }
func (pipeGuest) Wait() error                  { return nil }
func (pipeGuest) Emptied() bool                { return false }

// echoNetwork allows port 1, and ends each connection at once.
type echoNetwork struct{}

func (echoNetwork) Listening(uint32, uint16) {}

func (echoNetwork) Connect(request wire.Connect, attach func() (net.Conn, error)) wire.Failure {
	if request.Port != 1 {
		return wire.Forbidden
	}
	if conn, err := attach(); err == nil {
		_ = conn.Close()
	}
	return wire.Connected
}

// outcome is what became of a command that the guest was asked to run.
type outcome struct {
	Result
	err error
}

// meet starts a command on a guest, which reads until stopReading is called.
func meet(t testing.TB) (guest net.Conn, s *Sandbox, ended <-chan outcome, stopReading func()) {
	near, far := net.Pipe()
	go func() { _, _ = io.Copy(io.Discard, far) }()
	s, err := Open(pipeGuest{near}, &wire.Setup{Policy: &policy.Policy{}}, Services{Network: echoNetwork{}})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _, _ = far.Close(), s.Close() })
	result := make(chan outcome, 1)
	go func() {
		refuse := func(wire.Blocked) wire.Reply { return wire.Reply{} }
		process, err := s.Start(Command{Args: []string{"true"}, Stdout: io.Discard, Blocked: refuse})
		if err != nil {
			result <- outcome{err: err}
			return
		}
		status, err := process.Wait()
		result <- outcome{status, err}
	}()
	// The set-up, the output and the command each have a channel.
	for s.session.NumStreams() < 3 {
		runtime.Gosched()
	}
	return far, s, result, func() { _ = far.SetReadDeadline(time.Unix(1, 0)) }
}

const (
	dataFrame, pingFrame = 0, 2
	opens, finishes      = 1, 4

	setupChannel, outputChannel, commandChannel = 1, 3, 5
)

func frame(kind byte, flags uint16, channel uint32, body []byte) []byte {
	header := binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint16([]byte{0, kind}, flags), channel)
	return append(binary.BigEndian.AppendUint32(header, uint32(len(body))), body...)
}

func messages[M wire.Event | wire.Call](all ...M) []byte {
	var encoded bytes.Buffer
	for _, message := range all {
		_ = wire.Send(&encoded, message)
	}
	return encoded.Bytes()
}

func conversation(status int) []byte {
	return slices.Concat(
		frame(dataFrame, 0, setupChannel, messages(wire.Event{Ready: true})),
		frame(dataFrame, 0, commandChannel, messages(wire.Event{Ready: true})),
		frame(dataFrame, opens, 2, messages(wire.Call{Blocked: &wire.Blocked{Exec: 1, Op: policy.Write}})),
		frame(dataFrame, opens, 4, messages(wire.Call{Connect: &wire.Connect{Port: 1}}, wire.Call{Attached: true})),
		frame(dataFrame, finishes, outputChannel, []byte("output")),
		frame(dataFrame, 0, commandChannel, messages(wire.Event{Stopped: true}, wire.Event{Exited: true, Status: status})),
	)
}

func await(t testing.TB, ended <-chan outcome) outcome {
	select {
	case result := <-ended:
		return result
	case <-time.After(time.Minute):
		t.Fatal("the command outlived its guest")
		return outcome{}
	}
}

// The seed of the fuzzer has to be a conversation that gets all the way.
func TestAWellBehavedGuest(t *testing.T) {
	guest, _, ended, _ := meet(t)
	_, _ = guest.Write(conversation(7))
	if got := await(t, ended); got.Status != 7 || got.err != nil {
		t.Errorf("got %+v", got)
	}
}

func FuzzGuestStream(f *testing.F) {
	f.Add(conversation(0))
	f.Add(conversation(-1))
	f.Add(frame(pingFrame, opens, 0, nil))
	f.Fuzz(func(t *testing.T, stream []byte) {
		guest, _, ended, _ := meet(t)
		_, _ = guest.Write(stream)
		_ = guest.Close()
		if got := await(t, ended); got.Status < 0 || got.Status > 255 {
			t.Errorf("the exit status is %d", got.Status)
		}
	})
}

func TestAFloodDoesNotGrowTheSupervisor(t *testing.T) {
	// Twice maxCalls channels may each hold a window, in a buffer that has doubled.
	const allowed = 2*maxCalls*2*(256<<10) + 32<<20
	rubbish := bytes.Repeat([]byte{0xff}, 256<<10)
	for name, flood := range map[string]struct {
		rounds int
		deaf   bool
		next   func(i uint32) []byte
	}{
		"pings that it never reads the answers to": {200, true, func(uint32) []byte { return bytes.Repeat(frame(pingFrame, opens, 0, nil), 1000) }},
		"full channels that it never closes":       {3000, false, func(i uint32) []byte { return frame(dataFrame, opens, 2+2*i, rubbish) }},
		"connections that it never closes": {3 * maxChannels, false, func(i uint32) []byte {
			return frame(dataFrame, opens, 2+2*i, messages(wire.Call{Connect: &wire.Connect{Port: 1}}, wire.Call{Attached: true}))
		}},
	} {
		t.Run(name, func(t *testing.T) {
			guest, s, _, stopReading := meet(t)
			if flood.deaf {
				stopReading()
			}
			for i := range uint32(flood.rounds) {
				if _, err := guest.Write(flood.next(i)); err != nil {
					break
				}
				runtime.Gosched()
			}
			var memory runtime.MemStats
			runtime.GC()
			runtime.ReadMemStats(&memory)
			channels := s.session.NumStreams()
			if used := memory.HeapAlloc + memory.StackInuse; used > allowed || channels > maxChannels+2*maxCalls {
				t.Errorf("the supervisor holds %d MB and %d channels", used>>20, channels)
			}
		})
	}
}
