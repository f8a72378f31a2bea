//go:build unix

// Package kept holds the files of named sandboxes, and the line to the
// supervisor that keeps one running.
package kept

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/cordon-sandbox/cordon/internal/base/hint"
	"github.com/cordon-sandbox/cordon/internal/base/state"
	"github.com/cordon-sandbox/cordon/internal/plan/config"
	"github.com/cordon-sandbox/cordon/internal/policy"
	"github.com/cordon-sandbox/cordon/internal/proto/wire"
)

const recordVersion = 1

// Record is what is needed to start a sandbox again.
type Record struct {
	Version int
	Created time.Time
	// Settings are as they were merged when the sandbox was made.
	Settings config.Loaded
	// Tier is the one that was forced, if any.
	Tier string
	// Rules and Hosts are what `cordon allow` has added.
	Rules []policy.Rule
	Hosts []string
}

// Home is the folder of one named sandbox, in Cordon's state.
type Home struct{ Name, Dir string }

func homes(host state.Host) string { return filepath.Join(host.StateDir(), "sandboxes") }

// HomeOf returns where the sandbox called name is or would be.
func HomeOf(host state.Host, name string) (Home, error) {
	const longest = 64
	alphanumeric := func(r rune) bool { return 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' || '0' <= r && r <= '9' }
	other := func(r rune) bool { return !alphanumeric(r) && !strings.ContainsRune("._-", r) }
	if name == "" || len(name) > longest || !alphanumeric(rune(name[0])) || strings.ContainsFunc(name, other) {
		return Home{}, hint.Wrap(fmt.Errorf("%q is not a sandbox's name", name),
			"use up to 64 letters, digits, dots, dashes and underscores, starting with a letter or digit")
	}
	return Home{name, filepath.Join(homes(host), name)}, nil
}

// Homes lists the named sandboxes.
func Homes(host state.Host) ([]Home, error) {
	entries, err := os.ReadDir(homes(host))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	var all []Home
	for _, entry := range entries {
		if home, err := HomeOf(host, entry.Name()); err == nil && home.Exists() {
			all = append(all, home)
		}
	}
	return all, err
}

// Temp is the sandbox's private temp folder.
func (h Home) Temp() string { return filepath.Join(h.Dir, "tmp") }

// Stage holds its staged changes.
func (h Home) Stage() string { return filepath.Join(h.Dir, "stage") }

// Checkpoints holds its checkpoints.
func (h Home) Checkpoints() string { return filepath.Join(h.Dir, "checkpoints") }

func (h Home) record() string { return filepath.Join(h.Dir, "sandbox.cbor") }

// Exists reports whether the sandbox has been made.
func (h Home) Exists() bool {
	_, err := os.Lstat(h.record())
	return err == nil
}

// Load reads the sandbox's record.
func (h Home) Load() (*Record, error) {
	var record Record
	if err := load(h, &record, &record.Version); err != nil {
		return nil, err
	}
	return &record, nil
}

// Peek reads only what the client of an exec needs of the record, which is quicker.
func (h Home) Peek() (*Record, error) {
	var part struct {
		Version  int
		Settings struct {
			Workspace, Ask, AskWith string
			AskTimeout, Timeout     time.Duration
			Require                 []string
		}
	}
	err := load(h, &part, &part.Version)
	s := part.Settings
	return &Record{Settings: config.Loaded{Settings: config.Settings{
		Workspace: s.Workspace, Ask: s.Ask, AskWith: s.AskWith, AskTimeout: s.AskTimeout, Timeout: s.Timeout, Require: s.Require,
	}}}, err
}

func load[T any](h Home, into *T, version *int) error {
	content, err := os.ReadFile(h.record())
	if errors.Is(err, fs.ErrNotExist) {
		return hint.Wrap(fmt.Errorf("there is no sandbox named %q", h.Name), "list them with `cordon ls`, or make one with `cordon run --keep --name "+h.Name+"`")
	}
	if err == nil {
		err = wire.Decode(content, into)
	}
	if err == nil && *version != recordVersion {
		err = fmt.Errorf("its format is version %d, and this Cordon reads version %d", *version, recordVersion)
	}
	if err != nil {
		return hint.Wrap(fmt.Errorf("the sandbox %q cannot be read: %w", h.Name, err), "remove it: cordon rm --force "+h.Name)
	}
	return nil
}

// Save writes the sandbox's record.
func (h Home) Save(record *Record) error {
	record.Version = recordVersion
	content, err := wire.Encode(record)
	if err != nil {
		return err
	}
	return state.WriteFile(h.record(), content)
}

// Remove deletes the sandbox. Without its record, what is left is no sandbox.
func (h Home) Remove() error {
	if err := os.Remove(h.record()); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return state.RemoveTree(h.Dir)
}

// Forget removes the locks of a name that nobody will use again.
func (h Home) Forget() {
	for _, name := range []string{"manage", "live", "held"} {
		_ = os.Remove(filepath.Join(filepath.Dir(h.Dir), ".locks", h.Name+"+"+name))
	}
}

// lock takes one of the sandbox's locks, which lasts until the file is closed.
// They lie beside its folder, so that removing that leaves them be.
func (h Home) lock(name string, how int) (*os.File, error) {
	folder := filepath.Join(filepath.Dir(h.Dir), ".locks")
	if err := state.MakeDir(folder); err != nil {
		return nil, err
	}
	file, err := os.OpenFile(filepath.Join(folder, h.Name+"+"+name), os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	for err = unix.EINTR; errors.Is(err, unix.EINTR); {
		err = unix.Flock(int(file.Fd()), how)
	}
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return file, nil
}

// Manage waits for the sole right to start, stop or change the sandbox.
func (h Home) Manage() (*os.File, error) { return h.lock("manage", unix.LOCK_EX) }

// Occupy marks the sandbox as running. The caller has checked that it is not.
func (h Home) Occupy() (*os.File, error) { return h.lock("live", unix.LOCK_EX) }

// Hold keeps the sandbox from counting as idle.
func (h Home) Hold() (*os.File, error) { return h.lock("held", unix.LOCK_SH) }

// Unheld returns, if nobody holds or manages the sandbox, the sole right to do either.
func (h Home) Unheld() (release func(), ok bool) {
	held, err := h.lock("held", unix.LOCK_EX|unix.LOCK_NB)
	if err != nil {
		return nil, false
	}
	managed, err := h.lock("manage", unix.LOCK_EX|unix.LOCK_NB)
	if err != nil {
		_ = held.Close()
		return nil, false
	}
	return func() { _, _ = managed.Close(), held.Close() }, true
}

// Running reports whether a supervisor occupies the sandbox.
func (h Home) Running() bool {
	file, err := h.lock("live", unix.LOCK_SH|unix.LOCK_NB)
	if err == nil {
		_ = file.Close()
	}
	return errors.Is(err, unix.EWOULDBLOCK)
}

// AwaitStop reports whether the sandbox stops running within limit.
func (h Home) AwaitStop(limit time.Duration) bool {
	for deadline := time.Now().Add(limit); h.Running(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			return false
		}
	}
	return true
}
