//go:build unix

package engine

import (
	"crypto/rand"
	"encoding/json"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/cordon-sandbox/cordon/internal/base/lock"
	"github.com/cordon-sandbox/cordon/internal/base/state"
)

// Lease notes something that a run makes in an engine. Its file is locked for
// as long as the run lives, so a later run can tell what a crash has left.
type Lease struct{ file *os.File }

const leaseVersion = 1

type leaseRecord[T any] struct {
	Version int `json:"version"`
	Made    T   `json:"made"`
}

func leases(host state.Host, kind string) string {
	return filepath.Join(host.StateDir(), "leases", kind)
}

// UniqueName returns a name for one start of a sandbox that every engine accepts.
func UniqueName() string { return "cordon-" + strings.ToLower(rand.Text()[:12]) }

// NewLease notes what is about to be made, among the leases of its kind.
func NewLease[T any](host state.Host, kind string, made T) (*Lease, error) {
	folder := leases(host, kind)
	if err := state.MakeDir(folder); err != nil {
		return nil, err
	}
	// It is locked before it has content, and Sweep passes over an empty one.
	file, err := os.CreateTemp(folder, "")
	if err != nil {
		return nil, err
	}
	l := &Lease{file}
	if err = lock.Try(file, lock.Exclusive); errors.Is(err, lock.ErrHeld) {
		// A Sweep is looking at it, and another file is quicker than a wait.
		_ = l.End(true)
		return NewLease(host, kind, made)
	} else if err == nil {
		err = json.NewEncoder(file).Encode(leaseRecord[T]{leaseVersion, made})
	}
	if err != nil {
		return nil, errors.Join(err, l.End(true))
	}
	return l, nil
}

// End gives the lease up. Unless what it notes is gone, a later Sweep tries again.
func (l *Lease) End(gone bool) (err error) {
	if gone {
		err = os.Remove(l.file.Name())
	}
	return errors.Join(err, l.file.Close())
}

// Sweep calls remove on what each run that has died had made. remove reports whether that is gone.
func Sweep[T any](host state.Host, kind string, remove func(made T) bool) {
	folder := leases(host, kind)
	entries, _ := os.ReadDir(folder)
	for _, entry := range entries {
		file, err := os.Open(filepath.Join(folder, entry.Name()))
		if err != nil {
			continue
		}
		var record leaseRecord[T]
		abandoned := lock.Try(file, lock.Exclusive) == nil &&
			json.NewDecoder(io.LimitReader(file, 1<<20)).Decode(&record) == nil && record.Version == leaseVersion
		_ = (&Lease{file}).End(abandoned && remove(record.Made))
	}
}
