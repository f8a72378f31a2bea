package cache

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/cordon-sandbox/cordon/internal/plan/cleancopy"
)

const (
	// stampPrefix and the host cache's fingerprint name an empty file that marks
	// a finished seeding. A name is never opened, so a FIFO there stops nothing.
	stampPrefix = ".cordon-seeded-"
	// settleTime is how long a host's cache must be quiet to be taken as complete.
	settleTime = 2 * time.Second
)

// Seed mirrors the host's cache into folder, which is one of Lazy. It keeps what
// the sandbox made, and returns quickly if the host's cache has not changed.
//
// It takes no lock, which a sandbox could hold for ever. Each entry appears
// atomically instead, so concurrent and interrupted calls are harmless.
func (s Set) Seed(folder string) error {
	for _, t := range s.tools() {
		if filepath.Join(s.Dir, t.folder) != filepath.Clean(folder) {
			continue
		}
		err := s.seed(t)
		if t.folder == cargoFolder {
			err = errors.Join(err, s.copyCargoConfig())
		}
		if err != nil {
			return fmt.Errorf("seed the cache %s: %w", folder, err)
		}
		return nil
	}
	return fmt.Errorf("%s is not a cache that can be seeded", folder)
}

// Prepare places the few things that tools read before they write anything, and
// for which Seed would come too late: cargo's config, corepack's package managers
// and node-gyp's headers. Call it before each run. It costs a few stats, and
// after an error the caches are still safe to use.
func (s Set) Prepare() error {
	err := s.copyCargoConfig()
	for _, t := range s.tools() {
		if t.readsFirst && isDir(t.host()) {
			err = errors.Join(err, s.seed(t))
		}
	}
	if err != nil {
		return fmt.Errorf("prepare the caches in %s: %w", s.Dir, err)
	}
	return nil
}

func (s Set) seed(t tool) error {
	private, err := s.open(t.folder)
	if err != nil {
		return err
	}
	defer func() { _ = private.Close() }()
	m := mirror{hostDir: t.host(), privateDir: filepath.Join(s.Dir, t.folder), top: private, treat: t.treat}
	stamp, settled := fingerprint(m.hostDir, t.witnesses)
	if _, err := private.Lstat(stamp); err == nil {
		return nil
	}
	host, err := os.OpenRoot(m.hostDir)
	if err == nil {
		defer func() { _ = host.Close() }()
	}
	if err := m.folder(host, private, nil); err != nil || !settled {
		return err
	}
	return place(private, stamp, strings.NewReader(""), time.Now(), false)
}

// open makes and opens a folder beneath Dir.
func (s Set) open(folder string) (*os.Root, error) {
	if err := os.MkdirAll(s.Dir, 0o700); err != nil {
		return nil, err
	}
	root, err := os.OpenRoot(s.Dir)
	if err != nil {
		return nil, err
	}
	defer func() { _ = root.Close() }()
	if err := root.MkdirAll(folder, 0o700); err != nil {
		return nil, err
	}
	return openFolder(root, folder)
}

// fingerprint names the state of a host's cache. It is not settled while a tool
// may be in the middle of adding a package.
func fingerprint(hostDir string, witnesses []string) (stamp string, settled bool) {
	state := []byte(hostDir)
	settled = true
	host := os.DirFS(hostDir)
	for _, pattern := range witnesses {
		paths, _ := fs.Glob(host, pattern) // fails only for a malformed pattern
		for _, path := range paths {
			if info, err := fs.Lstat(host, path); err == nil {
				state = fmt.Appendf(state, "\x00%s %d", path, info.ModTime().UnixNano())
				settled = settled && time.Since(info.ModTime()).Abs() > settleTime
			}
		}
	}
	sum := sha256.Sum256(state)
	return fmt.Sprintf("%s%x", stampPrefix, sum[:12]), settled
}

// copyCargoConfig keeps the private config.toml a cleaned copy of the host's,
// unless the sandbox has written its own.
func (s Set) copyCargoConfig() error {
	const name = "config.toml"
	source := filepath.Join(s.hostCargo(), "config") // cargo prefers the old name
	original, err := os.Stat(source)
	if err != nil {
		source = filepath.Join(s.hostCargo(), name)
		original, err = os.Stat(source)
	}
	onHost := err == nil
	present, err := os.Lstat(filepath.Join(s.Dir, cargoFolder, name))
	inPrivate := err == nil
	if !onHost && !inPrivate || inPrivate && (!untouchedCopy(present) || onHost && sameVersion(present, original)) {
		return nil
	}

	private, err := s.open(cargoFolder)
	if err != nil {
		return err
	}
	defer func() { _ = private.Close() }()
	if !onHost {
		return ignore(private.Remove(name), fs.ErrNotExist)
	}
	text, _ := cleancopy.ReadText(source)
	return place(private, name, strings.NewReader(cleancopy.TOML(text)), original.ModTime(), inPrivate)
}
