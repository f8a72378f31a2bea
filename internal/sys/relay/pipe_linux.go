package relay

import (
	"sync"

	"golang.org/x/sys/unix"
)

const (
	pipeSize = 1 << 20
	// Pipes count against the user's pipe-user-pages-soft, 64 MiB by default,
	// past which all of that user's new pipes shrink. So few are large, and
	// only those are kept.
	largePipes = 4
)

type pipe struct {
	read, write int
	large       bool
}

var pipes struct {
	sync.Mutex
	spare []pipe
	large int
}

func takePipe() (p pipe, ok bool) {
	pipes.Lock()
	defer pipes.Unlock()
	if last := len(pipes.spare) - 1; last >= 0 {
		p, pipes.spare = pipes.spare[last], pipes.spare[:last]
		return p, true
	}
	var ends [2]int
	if unix.Pipe2(ends[:], unix.O_CLOEXEC|unix.O_NONBLOCK) != nil {
		return pipe{}, false
	}
	p = pipe{read: ends[0], write: ends[1], large: pipes.large < largePipes}
	if p.large {
		pipes.large++
		_, _ = unix.FcntlInt(uintptr(p.read), unix.F_SETPIPE_SZ, pipeSize) // A small one is only slower.
	}
	return p, true
}

// release gives up an empty pipe.
func (p pipe) release() {
	if !p.large {
		p.close()
		return
	}
	pipes.Lock()
	defer pipes.Unlock()
	pipes.spare = append(pipes.spare, p)
}

func (p pipe) close() {
	unix.Close(p.read)
	unix.Close(p.write)
	if p.large {
		pipes.Lock()
		defer pipes.Unlock()
		pipes.large--
	}
}
