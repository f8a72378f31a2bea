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

	"golang.org/x/sys/unix"

	"github.com/cordon-sandbox/cordon/internal/backend/engine"
	"github.com/cordon-sandbox/cordon/internal/base/display"
	"github.com/cordon-sandbox/cordon/internal/base/hint"
	"github.com/cordon-sandbox/cordon/internal/base/state"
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
	// A holder that is just ending needs no mention.
	const every, quietTries = 20 * time.Millisecond, 50
	ctx, cancel := context.WithTimeout(cmp.Or(options.Context, context.Background()), engine.Patience)
	defer cancel()
	for try := 0; ; try++ {
		if err := unix.Flock(int(turn.Fd()), unix.LOCK_EX|unix.LOCK_NB); err != unix.EWOULDBLOCK {
			return err
		}
		if holder, _ := io.ReadAll(io.NewSectionReader(turn, 0, 1<<10)); try >= quietTries && len(holder) > 0 {
			return hint.Wrap(fmt.Errorf("%w, the kept %s", t.inUse(), holder),
				fmt.Sprintf("use `cordon exec %[1]s`, end it with `cordon stop %[1]s`, or name another container with --image", holder))
		}
		if try == quietTries && options.Progress != nil {
			display.Say(options.Progress, "waiting: "+t.inUse().Error())
		}
		select {
		case <-ctx.Done():
			return hint.Wrap(t.inUse(), "try again when that has ended, or name another container with --image")
		case <-time.After(every):
		}
	}
}
