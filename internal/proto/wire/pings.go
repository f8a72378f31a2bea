package wire

import (
	"encoding/binary"
	"errors"
	"io"
)

// yamux's frame header: version, type, flags, channel, length.
const (
	headerSize         = 12
	dataType, pingType = 0, 2
)

var errPing = errors.New("the sandbox sent a ping, which the protocol does not use")

// noPings ends a stream at its first ping. yamux answers each from a goroutine
// of its own, so a guest that never read could pile those up without bound.
type noPings struct {
	io.ReadWriteCloser
	header []byte
	// body is what is left of the current frame.
	body uint32
}

func (s *noPings) Read(buffer []byte) (int, error) {
	size, err := s.ReadWriteCloser.Read(buffer)
	for rest := buffer[:size]; len(rest) > 0; {
		skipped := min(s.body, uint32(len(rest)))
		s.body, rest = s.body-skipped, rest[skipped:]
		taken := min(headerSize-len(s.header), len(rest))
		if s.header, rest = append(s.header, rest[:taken]...), rest[taken:]; len(s.header) < headerSize {
			continue
		}
		switch s.header[1] {
		case pingType:
			return 0, errPing
		case dataType:
			s.body = binary.BigEndian.Uint32(s.header[8:])
		}
		s.header = s.header[:0]
	}
	return size, err
}
