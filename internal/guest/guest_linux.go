package guest

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"path/filepath"
	"runtime"
	"sync"
	"sync/atomic"

	"golang.org/x/sys/unix"

	"github.com/cordon-sandbox/cordon/internal/deputy"
	"github.com/cordon-sandbox/cordon/internal/idle"
	"github.com/cordon-sandbox/cordon/internal/linux"
	"github.com/cordon-sandbox/cordon/internal/seccomp"
	"github.com/cordon-sandbox/cordon/internal/view"
	"github.com/cordon-sandbox/cordon/internal/wire"
)

// Taking over this early spares the guest the start-up of later packages, and
// lets any program that imports the library be its own guest.
func init() {
	if len(os.Args) == 0 {
		return
	}
	var err error
	switch name := os.Args[0]; {
	case name == Name:
		err = serveSockets()
	case filepath.Base(name) == StdioName:
		err = serveStdio()
	case name == launcherName:
		os.Exit(launch(os.Args[1:]))
	default:
		return
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "cordon: guest:", err)
		os.Exit(wire.StatusFailed)
	}
	os.Exit(0)
}

type guest struct {
	session *wire.Session
	// descriptors is nil where only the stream leads out.
	descriptors *wire.Descriptors
	streams     streamTable
	children    reaper
	gateway     gateway

	trimmer idle.Trimmer

	// starting is held while a command starts, and throughout a pause.
	starting sync.Mutex
	// standby reaches a thread that is confined already, while standingBy is set.
	standby    chan func(assigner)
	standingBy atomic.Bool
	// newest is the command that started last.
	newest atomic.Uint32
	// watchdog is that of the newest command.
	watchdog atomic.Pointer[watchdog]

	// built is closed when the set-up has succeeded or failed.
	built chan struct{}
	// mu is held while the sandbox is built, and again to take it down.
	mu    sync.Mutex
	setup *wire.Setup
	view  *view.View
	// mediator is nil unless the set-up has succeeded. It is the deputy, if there is one.
	mediator mediator
	deputy   *deputy.Deputy
	filter   seccomp.Filter
	cgroups  []int
}

func serveStream(stream io.ReadWriteCloser, descriptors *wire.Descriptors) error {
	session, err := wire.AsGuest(stream)
	if err != nil {
		return err
	}
	g := &guest{session: session, built: make(chan struct{}), descriptors: descriptors}
	g.gateway.spare = make(chan *wire.Channel, 4)
	g.standby = make(chan func(assigner))
	defer g.takeDown()
	for {
		channel, err := session.AcceptStream()
		if err != nil {
			return nil //nolint:nilerr // The supervisor has finished, or is dead.
		}
		go g.serve(channel)
	}
}

func (g *guest) serve(channel *wire.Channel) {
	request, err := wire.Receive[wire.Request](channel, wire.MaxToGuest)
	switch {
	case err != nil:
	case request.Stream != nil:
		g.streams.slot(*request.Stream) <- channel
		return
	case request.Setup != nil:
		event := wire.Event{Ready: true}
		if err := g.build(request.Setup); err != nil {
			event = wire.Event{Failure: err.Error(), Unsupported: errors.Is(err, view.ErrUnsupported) || errors.Is(err, errNoDeputy)}
		}
		_ = wire.Send(channel, event)
	case request.Inbound != nil:
		g.passInbound(*request.Inbound, channel)
	case request.Grants != nil:
		event := wire.Event{Ready: true}
		if <-g.built; g.mediator == nil {
			return
		} else if err := g.mediator.Grant(request.Grants.Rules); err != nil {
			event = failure(err)
		}
		_ = wire.Send(channel, event)
	case request.Pause:
		g.pause(channel)
	case request.Exec != nil:
		g.execute(request.Exec, channel)
	}
	_ = channel.Close()
}

// Call implements deputy.Supervisor.
func (g *guest) Call(call wire.Call) wire.Reply {
	channel, err := wire.Open(g.session, call)
	if err != nil {
		return wire.Reply{}
	}
	defer channel.Close()
	reply, err := wire.Receive[wire.Reply](channel, wire.MaxToGuest)
	if err != nil {
		return wire.Reply{}
	}
	return reply
}

func (g *guest) members() linux.Members { return linux.Members(g.setup.Marker) }

// killAll ends every command, and waits until they are gone.
func (g *guest) killAll() {
	if g.setup.Marker != 0 {
		if g.children.any() {
			g.members().Kill()
		}
	} else if os.Getpid() == 1 {
		// As the first of a PID namespace, this reaches that namespace alone.
		_ = unix.Kill(-1, unix.SIGKILL)
	}
	g.children.awaitNone()
}

func (g *guest) takeDown() {
	g.mu.Lock()
	if g.setup == nil {
		return
	}
	g.children.close()
	g.killAll()
	if g.mediator != nil {
		g.mediator.Close()
	}
	_ = RemoveFolders(g.setup)
}

// outlastSignals keeps a stray pkill from ending the guest before its commands.
func outlastSignals() {
	signal.Notify(make(chan os.Signal, 1), unix.SIGTERM, unix.SIGINT, unix.SIGHUP, unix.SIGQUIT)
}

// settleIn does what a command that ends at once is spared.
var settleIn = sync.OnceFunc(func() {
	// Threads that wait in the kernel keep their processor for a while.
	runtime.GOMAXPROCS(4)
	outlastSignals()
})
