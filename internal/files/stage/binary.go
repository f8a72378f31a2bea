//go:build unix

package stage

import (
	"bytes"
	"compress/zlib"
	"crypto/sha1"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
)

// Git's base 85, whose lines start with a letter for their length in bytes.
const (
	base85      = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz!#$%&()*+-;<=>?@^_`{|}~"
	lineLengths = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz"
)

// binaryPatch writes the new content whole, as "git diff --binary" can.
func (p printer) binaryPatch(before, after side) error {
	var packed bytes.Buffer
	packer := zlib.NewWriter(&packed)
	_, err := packer.Write(after.content)
	if err = errors.Join(err, packer.Close()); err != nil {
		return err
	}
	fmt.Fprintf(p.out, "index %x..%x\nGIT binary patch\nliteral %d\n",
		blobID(before), blobID(after), len(after.content))
	for chunk := range slices.Chunk(packed.Bytes(), len(lineLengths)) {
		line := []byte{lineLengths[len(chunk)-1]}
		for group := range slices.Chunk(chunk, 4) {
			var padded [4]byte
			copy(padded[:], group)
			value := binary.BigEndian.Uint32(padded[:])
			for unit := uint32(85 * 85 * 85 * 85); unit > 0; unit /= 85 {
				line = append(line, base85[value/unit%85])
			}
		}
		p.line(plain, string(line))
	}
	p.line(plain, "")
	return nil
}

func blobID(s side) [sha1.Size]byte {
	if s.mode == "" {
		return [sha1.Size]byte{}
	}
	return sha1.Sum(append(fmt.Appendf(nil, "blob %d\x00", len(s.content)), s.content...))
}
