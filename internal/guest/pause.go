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
	stopped, err := g.stopAll()
	// Children go on first, so that no shell sees a job stop.
	defer func() {
		for _, pid := range slices.Backward(stopped) {
			_ = unix.Kill(pid, unix.SIGCONT)
		}
	}()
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
func (g *guest) stopAll() (stopped []int, err error) {
	for deadline := time.Now().Add(10 * time.Second); time.Now().Before(deadline); {
		pids, moving := g.members().List(), false
		depths := map[int]int{}
		for _, pid := range pids {
			depths[pid] = depth(pid)
		}
		slices.SortFunc(pids, func(a, b int) int { return depths[a] - depths[b] })
		for _, pid := range pids {
			signalled := slices.Contains(stopped, pid)
			if isStill(pid, signalled) {
				continue
			}
			if moving = true; unix.Kill(pid, unix.SIGSTOP) == nil && !signalled {
				stopped = append(stopped, pid)
			}
		}
		if !moving {
			return stopped, nil
		}
		time.Sleep(time.Millisecond)
	}
	return stopped, errors.New("a process would not stop")
}

func depth(pid int) (ancestors int) {
	const deepest = 1000
	for ; pid > 1 && ancestors < deepest; ancestors++ {
		pid = parentOf(pid)
	}
	return ancestors
}
