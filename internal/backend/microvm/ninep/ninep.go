// Package ninep is the wire format of 9P2000.L, the file protocol that Linux's
// v9fs speaks. A message is size[4] type[1] tag[2] and its fields, little-endian.
package ninep

import (
	"encoding/binary"
	"fmt"
)

// Version names the dialect.
const Version = "9P2000.L"

// HeaderSize is the size of a message without fields.
const HeaderSize = 7

// Type says what a message is. A reply's is one more than its request's.
type Type uint8

// The requests, and the reply to any that fails.
const (
	Rlerror      Type = 7
	Tstatfs      Type = 8
	Tlopen       Type = 12
	Tlcreate     Type = 14
	Tsymlink     Type = 16
	Tmknod       Type = 18
	Trename      Type = 20
	Treadlink    Type = 22
	Tgetattr     Type = 24
	Tsetattr     Type = 26
	Txattrwalk   Type = 30
	Txattrcreate Type = 32
	Treaddir     Type = 40
	Tfsync       Type = 50
	Tlock        Type = 52
	Tgetlock     Type = 54
	Tlink        Type = 70
	Tmkdir       Type = 72
	Trenameat    Type = 74
	Tunlinkat    Type = 76
	Tversion     Type = 100
	Tattach      Type = 104
	Tflush       Type = 108
	Twalk        Type = 110
	Tread        Type = 116
	Twrite       Type = 118
	Tclunk       Type = 120
	Tremove      Type = 122
)

// The flags of Tlopen and Tlcreate, which are the same on every architecture.
const (
	OpenRead      = 0
	OpenWrite     = 1
	OpenReadWrite = 2
	OpenAccess    = 3
	OpenExclusive = 0o200
	OpenTruncate  = 0o1000
	OpenAppend    = 0o2000
	OpenDataSync  = 0o10000
	OpenSync      = 0o4000000
)

// RemoveFolder is the flag of Tunlinkat.
const RemoveFolder = 0x200

// The fields that a Tsetattr sets. A time is now, unless it is also Given.
const (
	SetMode = 1 << iota
	SetUser
	SetGroup
	SetSize
	SetAccessed
	SetModified
	SetChanged
	AccessedGiven
	ModifiedGiven
)

// Qid is a file's identity. Path is its inode number.
type Qid struct {
	Type    uint8
	Version uint32
	Path    uint64
}

// The types of Qid, other than a file's.
const (
	QidFolder = 0x80
	QidLink   = 0x02
)

// Message is one whole message.
type Message []byte

// Type says what the message is.
func (m Message) Type() Type { return Type(m[4]) }

// Tag pairs a reply with its request.
func (m Message) Tag() uint16 { return binary.LittleEndian.Uint16(m[5:]) }

// Fields reads what follows the header.
func (m Message) Fields() *Reader { return NewReader(m[HeaderSize:]) }

// First returns the message that stream starts with, or nil if it is not all there yet.
func First(stream []byte, limit int) (Message, error) {
	if len(stream) < 4 {
		return nil, nil
	}
	switch size := int64(binary.LittleEndian.Uint32(stream)); {
	case size < HeaderSize || size > int64(limit):
		return nil, fmt.Errorf("a 9P message of %d bytes", size)
	case size <= int64(len(stream)):
		return stream[:size], nil
	}
	return nil, nil
}

// Has reports whether the message starts with the fields in layout: a digit for
// a number of so many bytes, s for a string, l for a list of them, d for data.
func (m Message) Has(layout string) bool {
	fields := m.Fields()
	for _, field := range layout {
		switch field {
		case 's':
			fields.Text()
		case 'l':
			for range fields.U16() {
				fields.Text()
			}
		case 'd':
			fields.Data()
		default:
			fields.take(uint64(field - '0'))
		}
	}
	return !fields.Short()
}
