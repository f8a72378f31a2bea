//go:build unix

package cordon

import (
	"context"
	"errors"
	"io"
	"net"
	"os"
	"os/signal"
	"runtime"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/cordon-sandbox/cordon/internal/core/kept"
	"github.com/cordon-sandbox/cordon/internal/core/supervisor"
	"github.com/cordon-sandbox/cordon/internal/policy"
	"github.com/cordon-sandbox/cordon/internal/policy/hosts"
	"github.com/cordon-sandbox/cordon/internal/proto/backend"
	"github.com/cordon-sandbox/cordon/internal/proto/wire"
	"github.com/cordon-sandbox/cordon/internal/sys/idle"
)

// keeperName is the argv[0] that makes this program the supervisor of a kept
// sandbox. A file of saved memory may follow the sandbox's name. It reports its start on descriptor 3.
const keeperName = "cordon:keeper"

func init() {
	if len(os.Args) >= 2 && os.Args[0] == keeperName {
		const reportFD = 3
		syscall.CloseOnExec(reportFD)
		// The main thread is locked during init, which would slow every wake-up.
		done := make(chan struct{})
		go func() {
			defer close(done)
			keep(os.Args[1], os.Args[2:], os.NewFile(reportFD, "report"))
		}()
		<-done
		os.Exit(0)
	}
}

// keeper is the supervisor of a kept sandbox. Its own run stands for the
// processes that commands have left behind.
type keeper struct {
	*run
	*booted
	home kept.Home
	stop context.CancelFunc
	// opened is nil unless memory is restored, and is closed once the desk is open.
	opened chan struct{}

	trimmer idle.Trimmer
	usage   idle.Usage

	// mu guards the rest.
	mu      sync.Mutex
	allowed *kept.Record
	// rules and hosts were granted after the start.
	rules []policy.Rule
	hosts []string
	// visits holds the running commands, and under 0 the keeper itself.
	visits map[uint32]*visit
}

func keep(name string, memory []string, report *os.File) {
	// It mostly passes messages on, which a second processor only delays.
	runtime.GOMAXPROCS(1)
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP)
	defer stop()
	k := &keeper{stop: stop}
	listener, live, err := k.start(ctx, name, memory)
	done := kept.Done{}
	if err != nil {
		done.Failure = err.Error()
	} else {
		done.Warnings = k.plan.Warnings
	}
	_, _ = wire.Send(report, done), report.Close()
	if k.booted != nil {
		defer live.Close()
		defer func() { _ = k.close() }()
	}
	if err != nil {
		return
	}
	defer listener.Close()
	go k.accept(listener, k.serve)
	if k.servesQuickly() {
		// Without it, clients take the long way.
		if quickly, err := k.home.ListenQuick(); err == nil {
			defer quickly.Close()
			go k.accept(quickly, k.serveQuick)
		}
	}
	for {
		select {
		case <-k.net.Context().Done():
			return
		case <-k.sandbox.Done():
			return
		case <-k.usage.After(k.settings.IdleTimeout):
			if k.retire(listener) {
				return
			}
		}
	}
}

// retire ends a sandbox that has been idle for long enough, and removes it
// unless it holds staged changes.
func (k *keeper) retire(listener *net.UnixListener) bool {
	if !k.usage.IdleFor(k.settings.IdleTimeout) {
		return false
	}
	release, unheld := k.home.Unheld()
	if !unheld {
		k.usage.Begin()()
		return false
	}
	defer release()
	_, _ = listener.Close(), k.close()
	s := &Sandbox{host: k.host, home: k.home, record: k.allowed}
	if s.isStaged() {
		if changes, err := s.changes(nil); err != nil || len(changes) > 0 {
			return true
		}
	}
	_ = k.home.Remove()
	return true
}

func (k *keeper) start(ctx context.Context, name string, memory []string) (listener *net.UnixListener, live *os.File, err error) {
	sandbox, err := locate(name)
	if err == nil {
		sandbox.record, err = sandbox.home.Load()
	}
	if err != nil {
		return nil, nil, err
	}
	k.home = sandbox.home
	if live, err = k.home.Occupy(); err != nil {
		return nil, nil, err
	}
	request, err := sandbox.request()
	if err != nil {
		return nil, nil, err
	}
	// Nobody's terminal is the keeper's to ask on.
	request.settings.Ask = map[string]string{"queue": "queue", "never": "never"}[request.settings.Ask]
	if k.run, err = newRun(&Cmd{ctx: ctx}, request); err != nil {
		return nil, nil, err
	}
	// Saved answers may be removed again, so they come by way of refresh.
	if k.tiers[0].Describe().Capabilities.HostFiles {
		k.mode.Granted = nil
	} else {
		// An engine takes its mounts at the start.
		k.mode.Granted = append(k.mode.Granted, unmoved(sandbox.record.Rules)...)
	}
	k.mode.GrantedHosts, k.mode.CanAsk = nil, true
	if err := k.loadSecrets(); err != nil {
		return nil, nil, err
	}
	if len(memory) > 0 {
		if err := k.restoreFrom(memory[0], sandbox.record); err != nil {
			return nil, nil, err
		}
	}
	if err := k.firstAvailable(func(tier backend.Backend) error {
		b, err := k.bootOn(tier, k)
		if err != nil {
			return err
		}
		if err := b.sandbox.Ready(); err != nil {
			return errors.Join(err, b.close())
		}
		k.booted = b
		return nil
	}); err != nil {
		return nil, nil, err
	}
	k.desk.Open(ctx, k.plan.Policy, k.plan.Repositories())
	k.visits = map[uint32]*visit{0: {desk: k.desk, hint: func(string) {}}}
	if err := errors.Join(k.record(policyRecord(k.plan)), k.refresh(true)); err != nil {
		return nil, live, err
	}
	if k.opened != nil {
		close(k.opened)
	}
	listener, err = k.home.Listen()
	return listener, live, err
}

// refresh brings the sandbox's grants up to date with the saved answers, and
// if asked with its record.
func (k *keeper) refresh(withRecord bool) error {
	k.mu.Lock()
	defer k.mu.Unlock()
	if withRecord {
		record, err := k.home.Load()
		if err != nil {
			return err
		}
		k.allowed = record
	}
	rules, names, err := k.grants()
	if err != nil {
		return err
	}
	if !slices.Equal(rules, k.rules) {
		if err := k.sandbox.Grant(rules); err != nil {
			return err
		}
		k.rules = rules
	}
	if !slices.Equal(names, k.hosts) {
		k.hosts = names
		for _, c := range k.visits {
			c.net = nil
		}
	}
	return nil
}

func (k *keeper) grants() (rules []policy.Rule, names []string, err error) {
	saved, err := k.store().List()
	rules, names = grantsOf(saved)
	return append(unmoved(rules), unmoved(k.allowed.Rules)...), append(names, k.allowed.Hosts...), err
}

// orphans decides the paused calls of what ended commands left running.
func (k *keeper) orphans(blocked wire.Blocked) wire.Reply {
	k.awaitOpen()
	return k.desk.Blocked(blocked)
}

// networkOf returns the way out for a command, with its own questions.
func (k *keeper) networkOf(exec uint32) supervisor.Network {
	k.awaitOpen()
	k.mu.Lock()
	defer k.mu.Unlock()
	c := k.visits[exec]
	if c == nil {
		c = k.visits[0]
	}
	if c.net == nil {
		var more []hosts.Rule
		for _, text := range k.hosts {
			if rule, err := hosts.ParseRule(text); err == nil {
				more = append(more, rule)
			}
		}
		c.net = k.net.For(c.desk, c.hint, more)
	}
	return c.net
}

// Connect implements supervisor.Network.
func (k *keeper) Connect(request wire.Connect, attach func() (net.Conn, error)) wire.Failure {
	return k.networkOf(request.Exec).Connect(request, attach)
}

// Listening implements supervisor.Network.
func (k *keeper) Listening(exec uint32, port uint16) { k.networkOf(exec).Listening(exec, port) }

func (k *keeper) accept(listener *net.UnixListener, serve func(*net.UnixConn)) {
	for {
		line, err := listener.AcceptUnix()
		if errors.Is(err, net.ErrClosed) {
			return
		} else if err != nil {
			time.Sleep(50 * time.Millisecond)
			continue
		}
		go func() {
			defer line.Close()
			defer k.trimmer.Used()
			defer k.usage.Begin()()
			serve(line)
		}()
	}
}

func (k *keeper) serve(line *net.UnixConn) {
	hello, err := wire.Receive[kept.Hello](line, wire.MaxToGuest)
	if err != nil || !hello.Compatible() {
		return
	}
	switch hello.Purpose {
	case kept.Exec:
		k.serveExec(line, hello)
		return
	case kept.Stop:
		err = k.copies.bringBack(nil, nil, nil)
		defer k.stop()
	case kept.Reload:
		err = k.refresh(true)
	case kept.Save, kept.SaveAndStop:
		if err = k.save(line, hello); err == nil {
			return
		}
	case kept.Pause:
		var resume func()
		if resume, err = k.sandbox.Pause(); err == nil {
			defer resume()
			defer func() { _, _ = io.Copy(io.Discard, line) }()
			err = k.copies.bringBack(nil, nil, nil)
		}
	}
	var done kept.Done
	if err != nil {
		done.Failure = err.Error()
	}
	_ = wire.Send(line, done)
}
