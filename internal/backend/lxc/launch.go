//go:build unix

package lxc

import (
	"context"
	"errors"
	"maps"
	"os"
	"slices"
	"time"

	"github.com/cordon-sandbox/cordon/internal/backend"
	"github.com/cordon-sandbox/cordon/internal/backend/engine"
	"github.com/cordon-sandbox/cordon/internal/wire"
)

// grace is how long a guest has to tidy up.
const grace = 10 * time.Second

func (t tier) launch(setup *wire.Setup, options backend.Options) (engine.Running, error) {
	turn, err := t.takeTurn(options, setup.Kept)
	if err != nil {
		return engine.Running{}, err
	}
	running, err := t.enter(setup, options.Log)
	if err != nil {
		return running, errors.Join(t.explain(err), turn.Close())
	}
	return engine.Running{Stream: running.Stream, End: func() error { return errors.Join(running.End(), turn.Close()) }}, nil
}

// enter attaches the devices and starts the guest.
func (t tier) enter(setup *wire.Setup, log *os.File) (none engine.Running, err error) {
	run := engine.UniqueName()
	devices, covers, err := t.lay(setup, run)
	if err != nil {
		return none, err
	}
	engine.Sweep(t.host, t.key(), func(run string) bool { return t.cleanUp(run) == nil })
	found, err := t.inspect()
	if err != nil {
		return none, err
	}
	if err := t.check(found); err != nil {
		return none, err
	}
	lease, err := engine.NewLease(t.host, t.key(), run)
	if err != nil {
		return none, err
	}
	leave := func(tidy bool) (err error) {
		if !tidy || t.detach(slices.Collect(maps.Keys(devices))) != nil {
			err = t.cleanUp(run)
		}
		return errors.Join(err, lease.End(err == nil))
	}
	var link *engine.Link
	if err = t.attach(devices); err == nil {
		link, err = engine.Connect(t.Command(context.Background(), t.guestArguments(t.settings.EngineFlags)...), log, engine.Patience)
	}
	if err != nil {
		return none, errors.Join(t.explain(err), leave(false))
	}
	go covers.Watch(func() { _ = link.Close() })
	return engine.Running{Stream: link, End: func() error { return errors.Join(covers.Stop(), leave(link.Wait(grace))) }}, nil
}

// lay returns the devices for a set-up, and rewrites that for the guest.
func (t tier) lay(setup *wire.Setup, run string) (map[string]device, *engine.Covers, error) {
	program, err := engine.StaticGuest()
	if err != nil {
		return nil, nil, err
	}
	// The container's /tmp stays its own, since its services use it.
	temp := setup.Temp
	setup.Temp = ""
	layout, err := engine.Lay(setup)
	if err != nil {
		return nil, nil, err
	}
	if err := t.checkEnforceable(setup, layout); err != nil {
		return nil, nil, err
	}
	dock, binds := newDock(layout.Mounts)
	if !setup.Kept {
		binds = append(binds, wire.Bind{To: temp, Folder: true, Writable: true})
	}
	covers := layout.NoteCovers()
	layout.Translate(wire.Engine)
	// The copies are for a home that commands do not have here.
	setup.Temp, setup.Binds, setup.Policy.Copies = temp, binds, nil
	return dock.devices(run, program), covers, nil
}
