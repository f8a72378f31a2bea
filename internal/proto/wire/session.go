package wire

import (
	"encoding/binary"
	"io"

	"github.com/hashicorp/yamux"
)

// Session multiplexes channels over the stream between supervisor and guest.
type Session = yamux.Session

// Channel is one two-way stream of a Session. Close ends only the writing half.
type Channel = yamux.Stream

// AsSupervisor starts the supervisor's end of a session.
func AsSupervisor(stream io.ReadWriteCloser) (*Session, error) {
	return yamux.Client(&wholeFrames{ReadWriteCloser: &noPings{ReadWriteCloser: stream}}, config())
}

// AsGuest starts the guest's end of a session.
func AsGuest(stream io.ReadWriteCloser) (*Session, error) {
	return yamux.Server(&wholeFrames{ReadWriteCloser: stream}, config())
}

func config() *yamux.Config {
	c := yamux.DefaultConfig()
	c.LogOutput = io.Discard
	// Either end may be stopped for hours, by Ctrl-Z or a sleeping laptop.
	c.EnableKeepAlive = false
	c.ConnectionWriteTimeout = 1 << 62
	c.StreamOpenTimeout = 0
	c.StreamCloseTimeout = 0
	return c
}

// Open opens a channel and sends its first message.
func Open[M Request | CommandRequest | Call](session *Session, first M) (*Channel, error) {
	channel, err := session.OpenStream()
	if err != nil {
		return nil, err
	}
	if err := Send(channel, first); err != nil {
		_ = channel.Close()
		return nil, err
	}
	return channel, nil
}

// wholeFrames sends a frame's header together with its body. yamux writes them
// apart, which wakes the reader twice.
type wholeFrames struct {
	io.ReadWriteCloser
	frame []byte
}

func (w *wholeFrames) Write(part []byte) (int, error) {
	opensData := len(w.frame) == 0 && len(part) == headerSize && part[1] == dataType &&
		binary.BigEndian.Uint32(part[8:]) > 0
	if w.frame = append(w.frame, part...); opensData {
		return len(part), nil
	}
	_, err := w.ReadWriteCloser.Write(w.frame)
	w.frame = w.frame[:0]
	return len(part), err
}
