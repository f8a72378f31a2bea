//go:build unix

package guest

import (
	"errors"
	"io"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"github.com/cordon-sandbox/cordon/internal/proto/wire"
)

// pause holds every command still until the supervisor closes channel.
func (g *guest) pause(channel *wire.Channel) {
	<-g.built
	if g.mediator == nil {
		return
	}
	g.starting.Lock()
	defer g.starting.Unlock()
	stopped, err := stopAll(g.members().List)
	defer continueAll(stopped)
	if err != nil {
		_ = wire.Send(channel, failure(err))
		return
	}
	g.mediator.Hold(func() {
		if wire.Send(channel, wire.Event{Ready: true}) == nil {
			_, _ = io.Copy(io.Discard, channel)
		}
	})
}

// stopAll returns what it stopped, parents first. What was stopped already stays so.
//
// A wait reports a stop only while it lasts. So no process is signalled until
// its parent has come to rest, and then no shell can take the pause for Ctrl-Z.
func stopAll(list func() []int) (stopped []int, err error) {
	deadline := time.Now().Add(10 * time.Second)
	signalled := map[int]bool{}
	isAtRest := func(pid int) bool { return isStill(pid, signalled[pid]) }
	// Whatever still ran may have forked since the list was made.
	for moved := true; moved; {
		moved = false
		for _, moving := range generations(list()) {
			for {
				moving = slices.DeleteFunc(moving, isAtRest)
				if len(moving) == 0 {
					break
				}
				if time.Now().After(deadline) {
					return stopped, errors.New("a process would not stop")
				}
				moved = true
				for _, pid := range moving {
					if stop(pid) == nil && !signalled[pid] {
						signalled[pid], stopped = true, append(stopped, pid)
					}
				}
				time.Sleep(100 * time.Microsecond)
			}
		}
	}
	return stopped, nil
}

// continueAll undoes stopAll, children first, so that no parent finds a child stopped.
func continueAll(stopped []int) {
	for _, pid := range slices.Backward(stopped) {
		// SIGCONT would discard a Ctrl-Z that was typed meanwhile.
		suspended := isAskedToSuspend(pid)
		_ = unix.Kill(pid, unix.SIGCONT)
		if suspended {
			_ = unix.Kill(pid, unix.SIGTSTP)
		}
	}
}

// generations groups pids so that each comes in the group after its parent's.
func generations(pids []int) (groups [][]int) {
	listed := map[int]bool{}
	for _, pid := range pids {
		listed[pid] = true
	}
	var group []int
	children := map[int][]int{}
	for _, pid := range pids {
		if parent := parentOf(pid); listed[parent] {
			children[parent] = append(children[parent], pid)
		} else {
			group = append(group, pid)
		}
	}
	for len(group) > 0 {
		groups = append(groups, group)
		var next []int
		for _, pid := range group {
			next = append(next, children[pid]...)
		}
		group = next
	}
	return groups
}
