package audit

import (
	"bufio"
	"errors"
	"io"
	"io/fs"
	"os"
	"slices"
	"strconv"
	"strings"
)

const (
	maxFile   = 8 << 20
	keptFiles = 8
	extension = ".jsonl"
)

func fileName(number uint64) string {
	digits := strconv.FormatUint(number, 10)
	return strings.Repeat("0", max(0, 8-len(digits))) + digits + extension
}

// listFiles returns the numbers of the log's files in order, and the names that
// only look like them.
func listFiles(dir string) (numbers []uint64, foreign []string, err error) {
	entries, err := os.ReadDir(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil, nil
	}
	for _, entry := range entries {
		stem, found := strings.CutSuffix(entry.Name(), extension)
		if n, err := strconv.ParseUint(stem, 10, 40); err == nil && n > 0 && fileName(n) == entry.Name() {
			numbers = append(numbers, n)
		} else if found {
			foreign = append(foreign, entry.Name())
		}
	}
	slices.Sort(numbers)
	return numbers, foreign, err
}

// eachLine visits each line with its newline, if it has one, until visit fails.
// Of a line too long for a record it passes only the start, to bound memory.
func eachLine(r io.Reader, visit func(line []byte) error) error {
	reader := bufio.NewReaderSize(r, maxRecord+1)
	for continued := false; ; {
		line, err := reader.ReadSlice('\n')
		full := errors.Is(err, bufio.ErrBufferFull)
		if err != nil && !full && !errors.Is(err, io.EOF) {
			return err
		}
		if len(line) == 0 {
			return nil
		}
		if !continued {
			if err := visit(line); err != nil {
				return err
			}
		}
		continued = full
	}
}

// isTorn reports whether a line past the committed size is what a killed writer leaves.
func isTorn(line []byte) bool { return len(line) < maxRecord && line[len(line)-1] != '\n' }
