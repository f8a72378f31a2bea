//go:build unix

// Package hidescan finds the paths that a pattern hides. It remembers each
// folder with its change time, so a later scan reads only those that changed.
package hidescan

import (
	"os"
	"runtime"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/cordon-sandbox/cordon/internal/base/paths"
	"github.com/cordon-sandbox/cordon/internal/base/state"
	"github.com/cordon-sandbox/cordon/internal/proto/wire"
)

// Verdict is what a scan does with an entry.
type Verdict uint8

// The verdicts.
const (
	Pass Verdict = iota
	Match
	Enter
)

// Result is what a scan found.
type Result struct {
	Matches []string
	// Unreadable folders may hold matches, and could be opened up later.
	Unreadable []string
}

// folder is what is remembered of one folder.
type folder struct {
	_    struct{} `cbor:",toarray"`
	Path string
	// Changed is the ctime, which no user can set. Zero means "look again".
	Changed          int64
	Matches, Folders []string
	Unreadable       bool
}

// memo is the cache file's content. A file of another version is ignored.
type memo struct {
	Version int
	Folders []folder
}

const memoVersion = 1

// settled is how old a change must be before its time can be relied on, since
// file systems round times.
const settled = 2 * time.Second

// Scan walks root. memoFile must be specific to root and judge.
func Scan(root, memoFile string, judge func(path string, isFolder bool) Verdict) Result {
	known := stillValid(load(memoFile))
	var result Result
	var visited []folder
	stale := false
	for queue := []string{root}; len(queue) > 0; queue = queue[1:] {
		f := known[queue[0]]
		if f == nil {
			f, stale = read(queue[0], judge), true
		}
		visited = append(visited, *f)
		for _, name := range f.Matches {
			result.Matches = append(result.Matches, paths.Child(f.Path, name))
		}
		for _, name := range f.Folders {
			queue = append(queue, paths.Child(f.Path, name))
		}
		if f.Unreadable {
			result.Unreadable = append(result.Unreadable, f.Path)
		}
	}
	// Saving costs more than reading a small tree again.
	const worthSaving = 64
	if stale && len(visited) >= worthSaving {
		if encoded, err := wire.Encode(memo{memoVersion, visited}); err == nil {
			_ = state.WriteFile(memoFile, encoded)
		}
	}
	return result
}

func load(memoFile string) []folder {
	var m memo
	content, err := os.ReadFile(memoFile)
	if err != nil || wire.Decode(content, &m) != nil || m.Version != memoVersion {
		return nil
	}
	return m.Folders
}

func stillValid(folders []folder) map[string]*folder {
	workers := min(runtime.GOMAXPROCS(0), len(folders))
	var checking sync.WaitGroup
	for worker := range workers {
		checking.Go(func() {
			for i := worker; i < len(folders); i += workers {
				if changeTime(folders[i].Path) != folders[i].Changed {
					folders[i].Changed = 0
				}
			}
		})
	}
	checking.Wait()
	valid := make(map[string]*folder, len(folders))
	for i := range folders {
		if folders[i].Changed != 0 {
			valid[folders[i].Path] = &folders[i]
		}
	}
	return valid
}

func changeTime(path string) int64 {
	var stat unix.Stat_t
	if unix.Lstat(path, &stat) != nil {
		return 0
	}
	return stat.Ctim.Nano()
}

func read(path string, judge func(string, bool) Verdict) *folder {
	f := &folder{Path: path, Changed: changeTime(path)}
	if time.Since(time.Unix(0, f.Changed)) < settled {
		f.Changed = 0
	}
	entries, err := os.ReadDir(path)
	f.Unreadable = os.IsPermission(err)
	for _, entry := range entries {
		switch judge(paths.Child(path, entry.Name()), entry.IsDir()) {
		case Match:
			f.Matches = append(f.Matches, entry.Name())
		case Enter:
			f.Folders = append(f.Folders, entry.Name())
		}
	}
	return f
}
