package relay

import (
	"net"
	"sync"
)

const (
	idleSize = 2 << 10
	bulkSize = 128 << 10
)

var bulkBuffers sync.Pool

// copyBuffered waits on a small buffer, and borrows a large one only while
// reads fill what they are given.
func copyBuffered(dst, src net.Conn) (total int64, err error) {
	step := func(buffer []byte) int {
		var n int
		if n, err = src.Read(buffer); n > 0 {
			written, writeErr := dst.Write(buffer[:n])
			total += int64(written)
			if writeErr != nil {
				err = errWrite
			}
		}
		return n
	}
	idle := make([]byte, idleSize)
	for err == nil {
		if step(idle) < idleSize {
			continue
		}
		bulk, ok := bulkBuffers.Get().(*[bulkSize]byte)
		if !ok {
			bulk = new([bulkSize]byte)
		}
		for busy := true; busy && err == nil; {
			busy = step(bulk[:]) >= idleSize
		}
		bulkBuffers.Put(bulk)
	}
	return total, ignoreEOF(err)
}
