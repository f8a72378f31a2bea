// Package link is the protocol on a virtual machine's one serial port. It
// carries several lanes, and can come to rest with no byte in flight, which is
// when the machine's state is saved.
//
//	host                       init
//	  |<------------------ Frozen-|  has booted
//	  |-Start ------------------->|  the time and a seed; lanes open, with a new session
//	  |<------------------- Awake-|
//	  |-Freeze ------------------>|  init stops reading its lanes
//	  |<------------------ Frozen-|
//	  |-Thaw or Start ----------->|
package link

import (
	"encoding/binary"
	"time"
)

// Version changes with this protocol, and with what init does.
const Version = "1"

// Lane is one of the byte streams on the port.
type Lane uint8

// The lanes.
const (
	// Stream carries the wire protocol.
	Stream Lane = iota
	// Live and Cached each carry one 9P mount.
	Live
	Cached
	// Control carries one Order a frame. It also counts the other lanes.
	Control
)

// A frame is a lane's number, a size of three bytes, and that many bytes.
const (
	HeaderSize = 4
	// MaxBody lets a frame fit in one write to the port.
	MaxBody = 32<<10 - HeaderSize
)

// PutHeader makes a frame of the body that follows the first HeaderSize bytes.
func PutHeader(frame []byte, lane Lane) {
	binary.BigEndian.PutUint32(frame, uint32(lane)<<24|uint32(len(frame)-HeaderSize))
}

// ParseHeader reads the start of a frame.
func ParseHeader(header []byte) (lane Lane, size int, valid bool) {
	word := binary.BigEndian.Uint32(header)
	lane, size = Lane(word>>24), int(word&0xffffff)
	return lane, size, lane <= Control && size > 0 && size <= MaxBody
}

// Verb is the first byte of a Control frame.
type Verb uint8

// The verbs.
const (
	Start Verb = iota
	Freeze
	Thaw
	// Tick only corrects the clock, and is not answered.
	Tick
	Awake
	Frozen
)

// Order is what the host sends on the Control lane.
type Order struct {
	Verb Verb
	Now  time.Time
	Seed [32]byte
}

const orderSize = 1 + 8 + len(Order{}.Seed)

// Bytes encodes the order.
func (o Order) Bytes() []byte {
	return append(binary.BigEndian.AppendUint64([]byte{byte(o.Verb)}, uint64(o.Now.UnixNano())), o.Seed[:]...)
}

// ParseOrder undoes Bytes.
func ParseOrder(body []byte) (order Order, valid bool) {
	if len(body) != orderSize {
		return order, false
	}
	return Order{Verb(body[0]), time.Unix(0, int64(binary.BigEndian.Uint64(body[1:]))), [32]byte(body[9:])}, true
}

// What init and its guest find in the initramfs.
const (
	// InitPath is the guest program, which is init under this name.
	InitPath = "/cordon-init"
	// ModuleFolder holds the kernel's modules, named in the order to load them.
	ModuleFolder = "/modules"
)
