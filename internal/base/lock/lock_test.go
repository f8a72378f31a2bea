//go:build unix

package lock

import (
	"errors"
	"os"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/cordon-sandbox/cordon/internal/base/waiting"
)

func TestALockHasOneHolderThoughItsFileComesAndGoes(t *testing.T) {
	folder := t.TempDir()
	var holders atomic.Int32
	var running sync.WaitGroup
	for range 8 {
		running.Go(func() {
			for range 200 {
				held, err := Take(t.Context(), folder+"/lock", Exclusive, "the others")
				if err != nil {
					t.Error(err)
					return
				}
				if holders.Add(1) > 1 {
					t.Error("two hold the lock")
				}
				runtime.Gosched()
				holders.Add(-1)
				_ = held.Close()
			}
		})
	}
	running.Wait()
	if left, err := os.ReadDir(folder); len(left) > 0 || err != nil {
		t.Errorf("left behind: %v, %v", left, err)
	}
}

func TestAWaitThatWasGivenUpTakesNothing(t *testing.T) {
	path := t.TempDir() + "/lock"
	first, err := Take(t.Context(), path, Exclusive, "")
	if err != nil {
		t.Fatal(err)
	}
	_, err = Take(waiting.Limited(t.Context(), time.Millisecond), path, Exclusive, "the first")
	if want := "the first (process " + strconv.Itoa(os.Getpid()); !errors.Is(err, waiting.ErrTimeout) || !strings.Contains(err.Error(), want) {
		t.Errorf("got %v", err)
	}
	_ = first.Close()
	next, err := Take(t.Context(), path, Exclusive, "")
	if err != nil {
		t.Fatal(err)
	}
	_ = next.Close()
}
