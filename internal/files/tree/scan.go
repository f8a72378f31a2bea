//go:build unix

package tree

import (
	"cmp"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"
)

// Scan records the tree beneath root. It reads only the files that have changed
// since previous, which may be nil. With a store it also stores their content;
// what an earlier Scan put there for previous must still be there. The folders in
// closed are recorded as empty.
func Scan(root string, previous *Manifest, store *Store, progress Progress, closed ...string) (*Manifest, error) {
	root, err := realRoot(root)
	if err != nil {
		return nil, err
	}
	if store != nil && previous != nil && !previous.stored {
		previous = nil
	}
	entries, err := walk(root, previous.entries(), closed)
	if err != nil {
		return nil, err
	}
	var batch flusher
	defer batch.drop()
	err = readFiles(root, entries, progress, func(_, i int, file *os.File) (err error) {
		e := &entries[i]
		if store != nil && store.tooLarge(file, *e) {
			return failure("store", root, e.Path, ErrLimit)
		}
		if e.Hash, e.Size, err = digest(file, nil); err != nil || store == nil {
			return failure("read", root, e.Path, err)
		}
		return failure("store", root, e.Path, store.put(file, e, &batch))
	})
	if err == nil {
		err = batch.flush()
	}
	if err != nil {
		return nil, err
	}
	return &Manifest{Entries: present(entries), stored: store != nil}, nil
}

// present drops the files that vanished after they were listed.
func present(entries []Entry) []Entry {
	return slices.DeleteFunc(entries, func(e Entry) bool { return e.Kind == Absent })
}

// readFiles opens, in parallel, each file that has no hash yet and hands it to read.
func readFiles(root string, entries []Entry, progress Progress, read func(worker, i int, file *os.File) error) error {
	var pending []int
	crew := workers()
	if info, err := os.Stat(root); err == nil && info.Mode()&0o500 != 0o500 {
		crew = 1
	}
	for i := range entries {
		switch e := &entries[i]; {
		case e.Kind == File && e.Hash == [32]byte{}:
			pending = append(pending, i)
		case e.Kind == Folder && e.Mode&0o500 != 0o500:
			crew = 1 // or one worker would lock the folder again while another is in it
		}
	}
	var (
		next    atomic.Int64
		group   sync.WaitGroup
		lending sync.Mutex
		meter   = meter{progress: progress, total: len(pending)}
		errs    = make([]error, crew)
	)
	one := func(c *cursor, worker, i int) error {
		e, now := &entries[i], time.Now()
		var st unix.Stat_t
		if e.Mode&0o400 == 0 { // its hard links share the mode that openFile borrows
			lending.Lock()
			defer lending.Unlock()
		}
		file, err := c.file(e.Path, &st)
		if gone(err) {
			e.Kind = Absent
			return nil
		} else if err != nil {
			return failure("read", root, e.Path, err)
		}
		defer file.Close()
		*e = describe(e.Path, &st)
		e.stamp = e.stamp.settled(now)
		return read(worker, i, file)
	}
	for worker := range min(crew, len(pending)) {
		group.Go(func() {
			c := cursor{root: root}
			defer c.close()
			for n := next.Add(1); n <= int64(len(pending)); n = next.Add(1) {
				if errs[worker] = one(&c, worker, pending[n-1]); errs[worker] != nil {
					next.Store(int64(len(pending)))
					return
				}
				meter.step()
			}
		})
	}
	group.Wait()
	return cmp.Or(errs...)
}

// meter counts work for a Progress.
type meter struct {
	progress    Progress
	mu          sync.Mutex
	done, total int
}

func (m *meter) step() {
	if m.progress != nil {
		m.mu.Lock()
		defer m.mu.Unlock()
		m.done++
		m.progress(m.done, m.total)
	}
}
