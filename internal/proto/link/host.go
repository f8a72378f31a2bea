package link

import (
	"bufio"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net"
	"sync"
	"sync/atomic"
	"time"
)

// ErrClosed means that the machine's end of the port is gone, or broke the protocol.
var ErrClosed = errors.New("its serial port has closed")

// Host is the host's end of the port. It trusts nothing that comes from there.
type Host struct {
	port    io.ReadWriteCloser
	lanes   [Control]*end
	answers chan Verb
	closed  chan struct{}
	// ending is set by whichever side ends the port first, and lost if that is the machine.
	ending, lost atomic.Bool

	// sending is held for each frame, and gate is closed to the lanes while the machine is at rest.
	sending sync.Mutex
	gate    sync.RWMutex
	frame   []byte
}

// end is the host's side of a lane. It reads from a pipe that the port feeds.
type end struct {
	net.Conn
	feed net.Conn
	host *Host
	lane Lane
}

// NewHost takes port over.
func NewHost(port io.ReadWriteCloser) *Host {
	h := &Host{
		port: port, answers: make(chan Verb, 1), closed: make(chan struct{}),
		frame: make([]byte, HeaderSize, HeaderSize+MaxBody),
	}
	for lane := range Control {
		near, far := net.Pipe()
		h.lanes[lane] = &end{near, far, h, lane}
	}
	go h.receive()
	return h
}

// Lane returns one of the streams. Closing it closes the port.
func (h *Host) Lane(lane Lane) net.Conn { return h.lanes[lane] }

// Close ends every lane.
func (h *Host) Close() error {
	h.ending.Store(true)
	for _, lane := range h.lanes {
		_ = lane.feed.Close()
	}
	_ = h.port.Close()
	return nil
}

// IsClosed reports whether either side has ended the port.
func (h *Host) IsClosed() bool { return h.ending.Load() }

// IsLost reports whether the machine's side did.
func (h *Host) IsLost() bool { return h.lost.Load() }

func (h *Host) lose() {
	if !h.ending.Load() {
		h.lost.Store(true)
	}
	_ = h.Close()
}

func (h *Host) receive() {
	defer close(h.closed)
	defer h.lose()
	reader, buffer := bufio.NewReaderSize(h.port, 2*MaxBody), make([]byte, MaxBody)
	for {
		if _, err := io.ReadFull(reader, buffer[:HeaderSize]); err != nil {
			return
		}
		lane, size, valid := ParseHeader(buffer)
		if !valid {
			return
		}
		if _, err := io.ReadFull(reader, buffer[:size]); err != nil {
			return
		}
		if lane != Control {
			_, _ = h.lanes[lane].feed.Write(buffer[:size])
			continue
		}
		select {
		case h.answers <- Verb(buffer[0]):
		default:
			return
		}
	}
}

func (h *Host) send(lane Lane, body []byte) error {
	h.sending.Lock()
	defer h.sending.Unlock()
	h.frame = append(h.frame[:HeaderSize], body...)
	PutHeader(h.frame, lane)
	_, err := h.port.Write(h.frame)
	if err != nil {
		h.lose()
	}
	return err
}

func (e *end) Write(data []byte) (written int, err error) {
	e.host.gate.RLock()
	defer e.host.gate.RUnlock()
	for written < len(data) {
		part := data[written:min(len(data), written+MaxBody)]
		if err := e.host.send(e.lane, part); err != nil {
			return written, err
		}
		written += len(part)
	}
	return written, nil
}

func (e *end) Close() error { return e.host.Close() }

// Tick corrects the machine's clock.
func (h *Host) Tick() error {
	h.gate.RLock()
	defer h.gate.RUnlock()
	return h.tell(Tick)
}

// tell sends an order, with the present time and a fresh seed.
func (h *Host) tell(verb Verb) error {
	order := Order{Verb: verb, Now: time.Now()}
	_, _ = rand.Read(order.Seed[:])
	if h.send(Control, order.Bytes()) != nil {
		return ErrClosed
	}
	return nil
}

// Await waits for init's next answer, which must be want.
func (h *Host) Await(want Verb, patience time.Duration) error {
	select {
	case got := <-h.answers:
		if got != want {
			return errors.New("it gave the wrong answer")
		}
		return nil
	case <-h.closed:
		return ErrClosed
	case <-time.After(patience):
		return fmt.Errorf("it gave no answer within %v", patience)
	}
}

// Ask sends an order, and waits for its answer.
func (h *Host) Ask(verb, want Verb, patience time.Duration) error {
	// A machine that does not read must not hold the sender up for good.
	defer time.AfterFunc(patience, func() { _ = h.Close() }).Stop()
	if err := h.tell(verb); err != nil {
		return err
	}
	return h.Await(want, patience-patience/100)
}

// Hush keeps the lanes from sending, until speak is called.
func (h *Host) Hush() (speak func()) {
	h.gate.Lock()
	return h.gate.Unlock
}
