//go:build unix

package kube

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"os"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/cordon-sandbox/cordon/internal/backend/engine"
	"github.com/cordon-sandbox/cordon/internal/proto/backend"
	"github.com/cordon-sandbox/cordon/internal/proto/wire"
)

// leased is a pod, as a later run needs to know it.
type leased struct {
	cluster
	Pod string `json:"pod"`
}

func (c client) launch(p pod, options backend.Options) (engine.Running, error) {
	patience, err := startPatience(c.host.Env)
	if err != nil {
		return engine.Running{}, err
	}
	program, err := engine.StaticGuest(c.host.Env)
	if err != nil {
		return engine.Running{}, err
	}
	manifest, err := json.Marshal(p)
	if err != nil {
		return engine.Running{}, err
	}
	name := p.Metadata.Name
	lease, err := engine.NewLease(c.host, Name, leased{c.cluster, name})
	if err != nil {
		return engine.Running{}, err
	}
	if _, err := c.ask(bytes.NewReader(manifest), "create", "--filename=-", "--validate=false"); err != nil {
		// With no answer, the pod may exist all the same.
		refused := isUnreachable(err) || mentions(err, "error from server", "logged in")
		gone := refused || !mentions(err, "no answer") && c.remove(name)
		return engine.Running{}, errors.Join(explain(err), lease.End(gone))
	}
	c.sweep()
	var link *engine.Link
	if err = c.awaitStart(options.Context, name, patience, options.Progress); err == nil {
		link, err = c.connect(name, program, options, patience)
	}
	if err != nil {
		return engine.Running{}, errors.Join(explain(err), lease.End(c.remove(name)))
	}
	stream := &podStream{Link: link}
	return engine.Running{Stream: stream, End: func() (err error) {
		if stream.cut.Load() {
			err = c.fate(name)
		}
		gone := c.remove(name)
		link.Wait(time.Second)
		return errors.Join(err, lease.End(gone))
	}}, nil
}

// sweep removes what crashed runs have left on this cluster, which is known to answer.
func (c client) sweep() {
	engine.Sweep(c.host, Name, func(left leased) bool {
		other := client{c.tier, c.program, left.cluster}
		return left.Kubeconfig == c.Kubeconfig && contextOf(left.Flags) == contextOf(c.Flags) && other.remove(left.Pod)
	})
}

func contextOf(flags []string) (chosen string) {
	for _, flag := range flags {
		if name, found := strings.CutPrefix(flag, "--context="); found {
			chosen = name
		}
	}
	return chosen
}

func (c client) connect(name, program string, options backend.Options, patience time.Duration) (*engine.Link, error) {
	file, err := os.Open(program)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	// The caller's context ends a start, but not a guest.
	ctx, cancel := context.WithCancel(context.WithoutCancel(options.Context))
	defer context.AfterFunc(options.Context, cancel)()
	size := strconv.FormatInt(info.Size(), 10)
	args := []string{"exec", name, "--stdin", "--container=" + sandboxContainer, "--", "sh", "-c", receiveGuest, size}
	if c.wall == wire.Engine {
		args = append(args, wire.SealArgument)
	}
	return engine.ConnectAfter(file, c.command(ctx, args...), options.Log, patience)
}

// podStream notes whether the pod ended before the host was done with it.
type podStream struct {
	*engine.Link
	closed, cut atomic.Bool
}

func (s *podStream) Read(buffer []byte) (int, error) {
	size, err := s.Link.Read(buffer)
	return size, s.note(err)
}

func (s *podStream) Write(buffer []byte) (int, error) {
	size, err := s.Link.Write(buffer)
	return size, s.note(err)
}

func (s *podStream) note(err error) error {
	if err != nil && !s.closed.Load() {
		s.cut.Store(true)
	}
	return err
}

func (s *podStream) Close() error {
	s.closed.Store(true)
	return s.Link.Close()
}
