package ninep

import "encoding/binary"

// Reader takes fields off a message. Past the end it gives zeros, and is Short.
type Reader struct {
	rest  []byte
	short bool
}

// NewReader reads the fields of body.
func NewReader(body []byte) *Reader { return &Reader{rest: body} }

// Short reports whether a field was missing.
func (r *Reader) Short() bool { return r.short }

// Len is the number of bytes that are left.
func (r *Reader) Len() int { return len(r.rest) }

func (r *Reader) take(size uint64) []byte {
	if size > uint64(len(r.rest)) {
		r.rest, r.short = nil, true
	}
	if r.short {
		return nil
	}
	field := r.rest[:size]
	r.rest = r.rest[size:]
	return field
}

func (r *Reader) number(size uint64) uint64 {
	var wide [8]byte
	copy(wide[:], r.take(size))
	return binary.LittleEndian.Uint64(wide[:])
}

// U8 reads one byte.
func (r *Reader) U8() uint8 { return uint8(r.number(1)) }

// U16 reads two bytes.
func (r *Reader) U16() uint16 { return uint16(r.number(2)) }

// U32 reads four bytes.
func (r *Reader) U32() uint32 { return uint32(r.number(4)) }

// U64 reads eight bytes.
func (r *Reader) U64() uint64 { return r.number(8) }

// Text reads a string, which may hold any byte.
func (r *Reader) Text() string { return string(r.take(r.number(2))) }

// Data reads counted bytes, without copying them.
func (r *Reader) Data() []byte { return r.take(r.number(4)) }

// Qid reads a file's identity.
func (r *Reader) Qid() Qid { return Qid{Type: r.U8(), Version: r.U32(), Path: r.U64()} }

// Writer puts fields together.
type Writer struct{ Bytes []byte }

// NewMessage starts a message, which Finish ends.
func NewMessage(kind Type, tag uint16) *Writer {
	const usualSize = 192
	return (&Writer{make([]byte, 4, usualSize)}).U8(uint8(kind)).U16(tag)
}

// Finish fills in the size of a message, and returns it.
func (w *Writer) Finish() []byte {
	binary.LittleEndian.PutUint32(w.Bytes, uint32(len(w.Bytes)))
	return w.Bytes
}

// U8 adds one byte.
func (w *Writer) U8(value uint8) *Writer {
	w.Bytes = append(w.Bytes, value)
	return w
}

// U16 adds two bytes.
func (w *Writer) U16(value uint16) *Writer {
	w.Bytes = binary.LittleEndian.AppendUint16(w.Bytes, value)
	return w
}

// U32 adds four bytes for each value.
func (w *Writer) U32(values ...uint32) *Writer {
	for _, value := range values {
		w.Bytes = binary.LittleEndian.AppendUint32(w.Bytes, value)
	}
	return w
}

// U64 adds eight bytes for each value.
func (w *Writer) U64(values ...uint64) *Writer {
	for _, value := range values {
		w.Bytes = binary.LittleEndian.AppendUint64(w.Bytes, value)
	}
	return w
}

// Text adds a string of less than 64 KiB.
func (w *Writer) Text(text string) *Writer {
	w.Bytes = append(w.U16(uint16(len(text))).Bytes, text...)
	return w
}

// Data adds counted bytes.
func (w *Writer) Data(data []byte) *Writer {
	w.Bytes = append(w.U32(uint32(len(data))).Bytes, data...)
	return w
}

// Qid adds a file's identity.
func (w *Writer) Qid(qid Qid) *Writer { return w.U8(qid.Type).U32(qid.Version).U64(qid.Path) }
