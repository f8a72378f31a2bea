//go:build unix

package lxc

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	"github.com/cordon-sandbox/cordon/internal/backend/engine"
	"github.com/cordon-sandbox/cordon/internal/base/hint"
	"github.com/cordon-sandbox/cordon/internal/base/lock"
	"github.com/cordon-sandbox/cordon/internal/base/state"
	"github.com/cordon-sandbox/cordon/internal/base/waiting"
	"github.com/cordon-sandbox/cordon/internal/proto/backend"
)

// takeTurn waits until no other run of this user holds the container: two would
// see each other's files and use each other's gateway. Closing the file ends the
// turn. It names a holder that is kept, for which nobody should wait.
func (t tier) takeTurn(options backend.Options, kept bool) (*os.File, error) {
	folder := filepath.Join(t.host.StateDir(), "turns")
	if err := state.MakeDir(folder); err != nil {
		return nil, err
	}
	turn, err := os.OpenFile(filepath.Join(folder, t.key()), os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	if err = t.await(turn, options); err == nil {
		err = turn.Truncate(0)
	}
	if err == nil && kept {
		_, err = turn.WriteAt([]byte(options.Name), 0)
	}
	if err != nil {
		return nil, errors.Join(err, turn.Close())
	}
	return turn, nil
}

// key tells this container from its namesakes under other daemons.
func (t tier) key() string {
	parts := t.command()
	for _, variable := range []string{"LXD_DIR", "LXD_SOCKET", "INCUS_DIR", "INCUS_SOCKET"} {
		parts += "\x00" + t.host.Env.Get(variable)
	}
	return Name + "-" + state.Key(parts+"\x00"+t.container)
}

func (t tier) await(turn *os.File, options backend.Options) error {
	caller := cmp.Or(options.Context, context.Background())
	ctx, cancel := context.WithTimeout(caller, engine.Patience)
	defer cancel()
	go func() {
		// A kept sandbox that is just ending needs no mention, so the first look comes late.
		for ctx.Err() == nil {
			time.Sleep(waiting.Patience)
			if keptHolder(turn) != "" {
				cancel()
			}
		}
	}()
	err := lock.Wait(ctx, turn, lock.Exclusive, "the container "+t.container+", which another sandbox is using")
	if err == nil || ctx.Err() == nil || caller.Err() != nil {
		return err
	}
	if holder := keptHolder(turn); holder != "" {
		return hint.Wrap(fmt.Errorf("%w, the kept %s", t.inUse(), holder),
			fmt.Sprintf("use `cordon exec %[1]s`, end it with `cordon stop %[1]s`, ", holder)+
				"or name another container with --image")
	}
	return hint.Wrap(t.inUse(), "try again when that has ended, or name another container with --image")
}

func keptHolder(turn *os.File) string {
	name, _ := io.ReadAll(io.NewSectionReader(turn, 0, 1<<10))
	return string(name)
}
