//go:build unix

package tree

import (
	"bytes"
	"crypto/sha256"
	"crypto/sha512"
	"encoding/binary"
	"hash"
)

const (
	blockSize = 4 << 10
	// hashedZeros is how many bytes, in blocks of zeros, are hashed like any others.
	hashedZeros = 16 << 20
)

var zeroBlock [blockSize]byte

// Hasher works out an Entry's Hash, which is the SHA-256 of nearly every file.
//
// Past hashedZeros, a run of zero blocks counts by its place and length, so that a hole takes no
// time. The result still depends on the content alone, and not on how a file system stores it. It
// then comes from another hash function, so no file can be made up whose SHA-256 is the same.
type Hasher struct {
	data hash.Hash
	// runs is nil until a run has been left out of data.
	runs hash.Hash
	// partial is the start of the next block.
	partial []byte
	// Of the whole blocks so far: all their bytes, the zeros that were hashed, and the open run.
	offset, zeros, run int64
}

// NewHasher returns the Hasher of an empty file.
func NewHasher() *Hasher { return &Hasher{data: sha256.New()} }

// HashOf returns the Hash of a file with this content.
func HashOf(content []byte) [32]byte {
	h := NewHasher()
	_, _ = h.Write(content)
	return h.Sum()
}

// Write adds content, and never fails.
func (h *Hasher) Write(content []byte) (int, error) {
	rest := content
	if len(h.partial) > 0 {
		n := min(blockSize-len(h.partial), len(rest))
		h.partial, rest = append(h.partial, rest[:n]...), rest[n:]
		if len(h.partial) == blockSize {
			h.block(h.partial)
			h.partial = h.partial[:0]
		}
	}
	for ; len(rest) >= blockSize; rest = rest[blockSize:] {
		h.block(rest[:blockSize])
	}
	h.partial = append(h.partial, rest...)
	return len(content), nil
}

// hole is Write for n zeros.
func (h *Hasher) hole(n int64) {
	for n > 0 {
		if len(h.partial) == 0 && h.zeros == hashedZeros {
			whole := n - n%blockSize
			h.offset, h.run, n = h.offset+whole, h.run+whole, n-whole
		}
		written, _ := h.Write(zeroBlock[:min(n, int64(blockSize-len(h.partial)))])
		n -= int64(written)
	}
}

func (h *Hasher) block(block []byte) {
	switch {
	case !bytes.Equal(block, zeroBlock[:]):
		h.endRun()
		h.data.Write(block)
	case h.zeros < hashedZeros:
		h.zeros += blockSize
		h.data.Write(block)
	default:
		h.run += blockSize
	}
	h.offset += blockSize
}

func (h *Hasher) endRun() {
	if h.run == 0 {
		return
	}
	if h.runs == nil {
		h.runs = sha512.New512_256()
	}
	h.runs.Write(binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(nil, uint64(h.offset)), uint64(h.run)))
	h.run = 0
}

// Sum returns the hash. Nothing may be written afterwards.
func (h *Hasher) Sum() [32]byte {
	h.endRun()
	h.data.Write(h.partial)
	if h.runs == nil {
		return [32]byte(h.data.Sum(nil))
	}
	h.runs.Write(h.data.Sum(nil))
	return [32]byte(h.runs.Sum(nil))
}
