package audit

import (
	"errors"
	"os"
	"path/filepath"
)

// replaceHead starts a new log, or carries on one whose head is lost. A tail may
// have gone with the head, so the loss is put in the chain, where Verify finds it.
func (w *writer) replaceHead(cause error) (err error) {
	numbers, _, err := listFiles(w.dir)
	if err != nil {
		return err
	}
	w.head = newHead()
	if len(numbers) == 0 && errors.Is(cause, errNoHead) {
		return w.head.write(w.headFile)
	}
	if len(numbers) > 0 {
		w.head = guessHead(w.dir, numbers)
		w.head.advance()
	}
	w.file, _, err = openFile(filepath.Join(w.dir, fileName(w.head.file)), os.O_RDWR|os.O_CREATE|os.O_EXCL)
	if err != nil {
		return err
	}
	// The note goes first, so that no kill leaves a sound head without it.
	if err := w.write(encodeBody(&Record{Kind: KindDamage, Reason: cause.Error()}, redactor{})); err != nil {
		return err
	}
	return w.head.write(w.headFile)
}

// guessHead takes the files at their word.
func guessHead(dir string, numbers []uint64) head {
	h := head{file: numbers[len(numbers)-1], end: link{0, noHash}}
	for number := max(numbers[0], h.file+1-min(h.file, keptFiles)); number <= h.file; number++ {
		start, started := h.end, false
		// What cannot be read is for Verify to report.
		if file, _, err := openFile(filepath.Join(dir, fileName(number)), os.O_RDONLY); err == nil {
			_ = eachLine(file, func(line []byte) error {
				if r, err := decode(line); err == nil && r.Seq < 1<<61 {
					if !started {
						start, started = link{r.Seq - 1, r.Prev}, true
					}
					h.end = r.link()
				}
				return nil
			})
			file.Close()
		}
		h.starts = append(h.starts, start)
	}
	return h
}
