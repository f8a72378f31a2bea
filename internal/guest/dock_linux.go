package guest

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/cordon-sandbox/cordon/internal/proto/wire"
	"github.com/cordon-sandbox/cordon/internal/sys/linux"
)

const (
	journalPath = wire.Dock + "/journal"
	emptyFile   = wire.Dock + "/empty"
)

// change is one thing that a guest did to a container that outlives it. One field is set.
type change struct {
	Marker  uint64 `json:",omitempty"`
	Made    []byte `json:",omitempty"`
	Mounted []byte `json:",omitempty"`
}

// journal notes changes in the container, so that another guest can undo them.
type journal struct{ *json.Encoder }

// settleAtDock makes the set-up's binds.
func settleAtDock(setup *wire.Setup) error {
	if len(setup.Binds) == 0 {
		return nil
	}
	file, err := os.Create(journalPath)
	if err != nil {
		return err
	}
	defer file.Close()
	j := journal{json.NewEncoder(file)}
	err = errors.Join(j.Encode(change{Marker: setup.Marker}), os.WriteFile(emptyFile, nil, 0), raiseLoopback())
	if err != nil {
		return err
	}
	for _, name := range linux.Names(wire.Dock) {
		// Otherwise each bind within a device would show at the dock too. Not all are mounts.
		_ = unix.Mount("", filepath.Join(wire.Dock, name), "", unix.MS_PRIVATE, "")
	}
	for _, bind := range setup.Binds {
		if err := j.mount(bind); err != nil {
			return fmt.Errorf("mounting %s: %w", bind.To, err)
		}
	}
	// This comes last, so that a mount point could be made in a cover.
	for _, bind := range setup.Binds {
		if !bind.Writable {
			if err := makeReadOnly(bind.To); err != nil {
				return fmt.Errorf("making %s read-only: %w", bind.To, err)
			}
		}
	}
	clearDock(journalPath, wire.Dock+"/"+StdioName)
	return nil
}

func (j journal) mount(bind wire.Bind) (err error) {
	if err := j.makePoint(bind.To, bind.Folder); err != nil {
		return err
	}
	switch {
	case bind.From != "":
		err = unix.Mount(bind.From, bind.To, "", unix.MS_BIND, "")
	case bind.Folder:
		err = unix.Mount("tmpfs", bind.To, "tmpfs", unix.MS_NOSUID|unix.MS_NODEV, "mode=700")
	default:
		err = unix.Mount(emptyFile, bind.To, "", unix.MS_BIND, "")
	}
	if err != nil {
		return err
	}
	return j.Encode(change{Mounted: []byte(bind.To)})
}

func (j journal) makePoint(path string, isFolder bool) error {
	if _, err := os.Lstat(path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := errors.Join(j.makePoint(filepath.Dir(path), true), j.Encode(change{Made: []byte(path)})); err != nil {
		return err
	}
	if isFolder {
		return os.Mkdir(path, 0o755)
	}
	return os.WriteFile(path, nil, 0o644)
}

func makeReadOnly(path string) error {
	var stat unix.Statfs_t
	if err := unix.Statfs(path, &stat); err != nil {
		return err
	}
	// The kernel refuses to drop these from a mount that came from the host.
	locked := uintptr(stat.Flags) & (unix.MS_NOSUID | unix.MS_NODEV | unix.MS_NOEXEC)
	return unix.Mount("", path, "", unix.MS_REMOUNT|unix.MS_BIND|unix.MS_RDONLY|locked, "")
}

// leaveDock undoes all that the journal notes, as far as commands have left that possible.
func leaveDock() {
	var changes []change
	if file, err := os.Open(journalPath); err == nil {
		for decoder, c := json.NewDecoder(file), (change{}); decoder.Decode(&c) == nil; c = (change{}) {
			changes = append(changes, c)
		}
		_ = file.Close()
	}
	if len(changes) > 0 && changes[0].Marker != 0 {
		linux.Members(changes[0].Marker).Kill()
	}
	for _, c := range slices.Backward(changes) {
		if c.Mounted != nil {
			_ = unix.Unmount(string(c.Mounted), unix.MNT_DETACH)
		} else if info, err := os.Lstat(string(c.Made)); err == nil && (info.IsDir() || info.Size() == 0) {
			_ = os.Remove(string(c.Made))
		}
	}
	clearDock()
	_ = os.Remove(wire.Dock)
}

// clearDock also spares the engine its own, far slower, unmounting.
func clearDock(keep ...string) {
	for _, name := range linux.Names(wire.Dock) {
		if path := filepath.Join(wire.Dock, name); !slices.Contains(keep, path) {
			_ = unix.Unmount(path, unix.MNT_DETACH)
			_ = os.Remove(path)
		}
	}
}
