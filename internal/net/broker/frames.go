package broker

import (
	"encoding/binary"
	"errors"
	"io"
	"math"
)

// The parts of a WebSocket frame's first two bytes (RFC 6455, section 5.2).
const (
	frameFinal    = 0x80
	frameReserved = 0x70
	frameControl  = 0x08
	frameOpcode   = 0x0f
	frameMasked   = 0x80
	maxShortFrame = 125
)

// maxFragment bounds memory: a longer frame is passed on in pieces.
const maxFragment = 1 << 20

// scrubFrames copies a server's frames and masks values in them, also across
// the fragments of a message. It stops at a frame that it cannot see into.
func scrubFrames(dst io.Writer, src io.Reader, f *forms) error {
	message := scrubber{forms: f}
	for {
		first, size, err := readFrameHeader(src)
		if err != nil {
			return err
		}
		scrub := &message
		if first&frameControl != 0 {
			scrub = &scrubber{forms: f} // it may come between two fragments
		}
		for opcode, more := first&frameOpcode, true; more; opcode = 0 {
			piece := make([]byte, min(size, maxFragment))
			if _, err := io.ReadFull(src, piece); err != nil {
				return err
			}
			size -= uint64(len(piece))
			if more = size > 0; !more {
				opcode |= first & frameFinal
			}
			if _, err := dst.Write(encodeFrame(opcode, scrub.next(piece, opcode&frameFinal != 0))); err != nil {
				return err
			}
		}
	}
}

func readFrameHeader(src io.Reader) (first byte, size uint64, err error) {
	var head [2]byte
	if _, err := io.ReadFull(src, head[:]); err != nil {
		return 0, 0, err
	}
	first, size = head[0], uint64(head[1]&^frameMasked)
	if first&frameReserved != 0 || head[1]&frameMasked != 0 ||
		first&frameControl != 0 && (size > maxShortFrame || first&frameFinal == 0) {
		return 0, 0, errors.New("a compressed, masked or malformed frame")
	}
	if size > maxShortFrame {
		var long [8]byte
		field := long[:]
		if size == maxShortFrame+1 {
			field = long[6:]
		}
		_, err = io.ReadFull(src, field)
		size = binary.BigEndian.Uint64(long[:])
	}
	return first, size, err
}

func encodeFrame(first byte, payload []byte) []byte {
	frame := []byte{first}
	switch size := len(payload); {
	case size <= maxShortFrame:
		frame = append(frame, byte(size))
	case size <= math.MaxUint16:
		frame = binary.BigEndian.AppendUint16(append(frame, maxShortFrame+1), uint16(size))
	default:
		frame = binary.BigEndian.AppendUint64(append(frame, maxShortFrame+2), uint64(size))
	}
	return append(frame, payload...)
}
