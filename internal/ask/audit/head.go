package audit

import (
	"bytes"
	"errors"
	"io"
	"os"
	"strconv"
	"strings"
)

const (
	headName = "head"
	// headSize is fixed and within a page, so one write replaces the head, and a
	// kill cannot split that write.
	headSize = 1024
)

var (
	errNoHead      = errors.New("the head record is missing")
	errBadHead     = errors.New("the head record is damaged")
	errHeadVersion = errors.New("the head record was written by another version of Cordon")
)

// head says where the chain starts and ends, which the chain itself cannot.
type head struct {
	// file is the number of the newest file, and size how much of it is committed.
	file uint64
	size int64
	end  link
	// starts has the place where each kept file begins, oldest first.
	starts []link
}

func newHead() head {
	return head{file: 1, end: link{0, noHash}, starts: []link{{0, noHash}}}
}

func (h *head) oldest() uint64 { return h.file + 1 - uint64(len(h.starts)) }

// advance moves on to a new file, and forgets those that retention drops.
func (h *head) advance() {
	h.file, h.size = h.file+1, 0
	h.starts = append(h.starts, h.end)
	h.starts = h.starts[max(0, len(h.starts)-keptFiles):]
}

func (h *head) write(file *os.File) error {
	out := strconv.AppendInt(make([]byte, 0, headSize), version, 10)
	out = strconv.AppendUint(append(out, ' '), h.file, 10)
	out = strconv.AppendInt(append(out, ' '), h.size, 10)
	for _, l := range append([]link{h.end}, h.starts...) {
		out = strconv.AppendUint(append(out, ' '), l.seq, 10)
		out = append(append(out, ' '), l.hash...)
	}
	sum := hashOf(out)
	out = append(append(out, ' '), sum...)
	out = append(out, strings.Repeat(" ", headSize-1-len(out))...)
	_, err := file.WriteAt(append(out, '\n'), 0)
	return err
}

func readHead(file *os.File) (head, error) {
	var content [headSize]byte
	n, err := file.ReadAt(content[:], 0)
	if err != nil && !errors.Is(err, io.EOF) {
		return head{}, err
	}
	return parseHead(content[:n])
}

func parseHead(content []byte) (head, error) {
	if len(content) == 0 {
		return head{}, errNoHead
	}
	content = bytes.TrimSpace(content)
	cut := bytes.LastIndexByte(content, ' ')
	if cut < 0 || hashOf(content[:cut]) != string(content[cut+1:]) {
		return head{}, errBadHead
	}
	fields := strings.Split(string(content[:cut]), " ")
	if fields[0] != strconv.Itoa(version) {
		return head{}, errHeadVersion
	}
	if len(fields) < 7 || len(fields) > 5+2*keptFiles || len(fields)%2 == 0 {
		return head{}, errBadHead
	}
	valid := true
	number := func(text string) uint64 {
		n, err := strconv.ParseUint(text, 10, 62)
		valid = valid && err == nil
		return n
	}
	links := make([]link, 0, keptFiles+2)
	for i := 3; i < len(fields); i += 2 {
		links = append(links, link{number(fields[i]), fields[i+1]})
		valid = valid && IsHash(fields[i+1])
	}
	h := head{file: number(fields[1]), size: int64(number(fields[2])), end: links[0], starts: links[1:]}
	if !valid || h.file < uint64(len(h.starts)) {
		return head{}, errBadHead
	}
	return h, nil
}
