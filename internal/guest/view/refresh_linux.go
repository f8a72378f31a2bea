package view

import (
	"errors"
	"maps"
	"os"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"github.com/cordon-sandbox/cordon/internal/base/paths"
	"github.com/cordon-sandbox/cordon/internal/policy"
	"github.com/cordon-sandbox/cordon/internal/sys/linux"
)

// refreshEvery is how soon a rebuilt folder shows what the host did to it.
// inotify would be prompter, but takes milliseconds to close and is rationed.
const refreshEvery = 100 * time.Millisecond

// rebuiltFolder remembers what a folder held when it was last mirrored.
type rebuiltFolder struct {
	source  string
	changed unix.Timespec
	entries map[string]linux.FileID
}

func (f *rebuiltFolder) identify(name string) linux.FileID {
	var stat unix.Stat_t
	if unix.Lstat(paths.Child(f.source, name), &stat) != nil {
		return linux.FileID{}
	}
	if linux.Is(&stat, unix.S_IFLNK) {
		// No mount holds on to a link, so a new one may get the same inode.
		return linux.FileID{Device: uint64(stat.Mtim.Nano()), Inode: stat.Ino}
	}
	return linux.IDOf(&stat)
}

func (v *View) setRebuilt(path string, folder *rebuiltFolder) {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.rebuilt[path] = folder
}

func (v *View) serve() {
	tick := time.NewTicker(refreshEvery)
	for {
		select {
		case job := <-v.jobs:
			job()
		case <-tick.C:
			v.refreshAll()
		}
	}
}

func (v *View) refreshAll() {
	for path, folder := range maps.Clone(v.rebuilt) {
		var stat unix.Stat_t
		if v.rebuilt[path] != folder || unix.Lstat(folder.source, &stat) != nil || stat.Ctim == folder.changed {
			continue
		}
		// Times are coarse, so a change this fresh may be followed by an unseen one.
		if time.Since(time.Unix(stat.Ctim.Unix())) > refreshEvery {
			folder.changed = stat.Ctim
		}
		for _, name := range slices.AppendSeq(linux.Names(folder.source), maps.Keys(folder.entries)) {
			// An entry that cannot be mirrored stays out, which is the safe side.
			_ = v.refreshEntry(path, folder, name)
		}
	}
}

// Changed brings the view up to date after the deputy made, removed or
// replaced a host path.
func (v *View) Changed(hostPath string) error {
	source, name := paths.Split(hostPath)
	affected := map[string]*rebuiltFolder{}
	v.mu.RLock()
	for path, folder := range v.rebuilt {
		if folder.source == source {
			affected[path] = folder
		}
	}
	v.mu.RUnlock()
	var err error
	for path, folder := range affected {
		err = errors.Join(err, v.do(func() error { return v.refreshEntry(path, folder, name) }))
	}
	return err
}

func (v *View) refreshEntry(folderPath string, folder *rebuiltFolder, name string) error {
	now := folder.identify(name)
	if now == folder.entries[name] {
		return nil
	}
	if folder.entries[name] = now; now == (linux.FileID{}) {
		delete(folder.entries, name)
	}
	path := paths.Child(folderPath, name)
	if err := v.remove(path); err != nil {
		return err
	}
	return v.place(path, v.tree.find(path), skeletonReadOnly)
}

// remove takes path out of the skeleton. The kernel detaches what another
// namespace has mounted on it.
func (v *View) remove(path string) error {
	v.mu.Lock()
	maps.DeleteFunc(v.rebuilt, func(folder string, _ *rebuiltFolder) bool { return paths.Within(folder, path) })
	v.mu.Unlock()
	skeleton, err := os.OpenRoot(linux.FDPath(v.skeleton))
	if err != nil {
		return err
	}
	defer skeleton.Close()
	return skeleton.RemoveAll(path[1:])
}

// Reveal shows a path that the policy did not let commands read at the start.
func (v *View) Reveal(rule policy.Rule) error {
	return v.do(func() error {
		if v.throwAway && rule.Writable {
			if err := v.layFor(rule); err != nil {
				return err
			}
		}
		if v.policy.MayRead(policy.Target{Path: rule.Path, Kind: policy.Folder}).Allowed() {
			return nil
		}
		rule.Writable = false
		// The view has its own copy, since a new one for each of thousands of grants would be slow.
		v.policy.Rules = append(v.policy.Rules, rule)
		v.policy.Index()
		return v.place(rule.Path, v.tree.find(rule.Path), skeletonWritable)
	})
}

// expect has a path that is granted, but yet to be made, shown once it is.
func (v *View) expect(path string) error {
	source, _ := paths.Split(path)
	if v.rebuilt[source] == nil {
		folder := &rebuiltFolder{source: source, entries: map[string]linux.FileID{}}
		for _, name := range linux.Names(source) {
			folder.entries[name] = folder.identify(name)
		}
		v.setRebuilt(source, folder)
	}
	return v.makeFolder(source, 0o755)
}
