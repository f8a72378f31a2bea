package audit

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"time"
)

const (
	// noHash is what the first record follows.
	noHash  = "0000000000000000000000000000000000000000000000000000000000000000"
	hashKey = `,"hash":"`
	lineEnd = "\"}\n"
)

// link is a place in the chain: just after the record with this number and hash.
type link struct {
	seq  uint64
	hash string
}

func (r *Record) link() link { return link{r.Seq, r.Hash} }

func hashOf(content []byte) string {
	sum := sha256.Sum256(content)
	return hex.EncodeToString(sum[:])
}

// seal makes the line that follows l. Its hash covers the bytes as written, so
// checking needs no canonical form of JSON.
func (l link) seal(body []byte, now time.Time) ([]byte, link) {
	line := append(make([]byte, 0, len(body)+256), `{"version":`...)
	line = strconv.AppendInt(line, version, 10)
	line = strconv.AppendUint(append(line, `,"seq":`...), l.seq+1, 10)
	line = now.UTC().AppendFormat(append(line, `,"time":"`...), time.RFC3339Nano)
	line = append(append(line, '"'), body...)
	line = append(append(append(line, `,"prev":"`...), l.hash...), '"')
	next := link{l.seq + 1, hashOf(line)}
	return append(append(append(line, hashKey...), next.hash...), lineEnd...), next
}

// follow returns the record in line, or why it cannot come after l.
func (l link) follow(line []byte) (Record, error) {
	r, err := decode(line)
	if err != nil {
		return r, err
	}
	covered, sealed := bytes.CutSuffix(line, []byte(hashKey+r.Hash+lineEnd))
	switch {
	case !sealed || hashOf(covered) != r.Hash:
		return r, errors.New("the record does not match its hash, so it was edited")
	case r.Seq != l.seq+1:
		return r, fmt.Errorf("record %d is in its place, so records were removed, added or reordered", r.Seq)
	case r.Prev != l.hash:
		return r, errors.New("the record does not follow the one before, so one of them was replaced")
	}
	return r, nil
}

// decode reads a line without checking its hash.
func decode(line []byte) (Record, error) {
	var r Record
	switch {
	case len(line) > maxRecord:
		return r, errors.New("the line is too long to be a record")
	case !bytes.HasSuffix(line, []byte("\n")):
		return r, errors.New("the record is cut short")
	case json.Unmarshal(line, &r) != nil || r.Seq == 0 || !IsHash(r.Prev) || !IsHash(r.Hash):
		return r, errors.New("the line is not a record")
	case r.Version != version:
		return r, fmt.Errorf("the record has version %d, which this Cordon does not know", r.Version)
	}
	return r, nil
}

// IsHash reports whether text has the form of a record's hash.
func IsHash(text string) bool {
	for _, c := range []byte(text) {
		if (c < '0' || c > '9') && (c < 'a' || c > 'f') {
			return false
		}
	}
	return len(text) == len(noHash)
}
