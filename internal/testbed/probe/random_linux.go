package main

import (
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/cordon-sandbox/cordon/internal/sys/linux"
)

func init() { operations["random"] = randomCalls }

// randomCalls takes a seed and a number of rounds. Each round makes random calls
// in a new folder, and prints each with its result, and then the tree.
func randomCalls(a []string) error {
	seed, err := strconv.ParseUint(a[0], 10, 64)
	if err != nil {
		return err
	}
	rounds, err := strconv.Atoi(a[1])
	if err != nil {
		return err
	}
	var log strings.Builder
	for round := range rounds {
		r := &randomRound{Rand: rand.New(rand.NewPCG(seed, uint64(round))), log: &log}
		if err := r.play("round" + strconv.Itoa(round)); err != nil {
			return err
		}
	}
	_, err = os.Stdout.WriteString(log.String())
	return err
}

type randomRound struct {
	*rand.Rand
	log *strings.Builder
}

func (r *randomRound) play(folder string) error {
	const calls = 60
	fmt.Fprintln(r.log, folder)
	unix.Umask(pick(r, 0o022, 0o077, 0))
	if err := os.MkdirAll(folder+"/a/b", 0o755); err != nil {
		return err
	}
	if err := os.Chdir(folder); err != nil {
		return err
	}
	for range calls {
		fmt.Fprintln(r.log, " =", outcome(r.call()))
	}
	if err := filepath.WalkDir(".", r.describe); err != nil {
		return err
	}
	return os.Chdir("..")
}

func pick[T int | string](r *randomRound, choices ...T) T {
	return choices[r.IntN(len(choices))]
}

// path has few names, so that calls meet. None leads above the round's folder:
// each ".." follows a name, and no link leads to a folder above its own.
func (r *randomRound) path() string {
	name := func() string { return pick(r, "a", "b", "c") }
	path := pick(r, "", "", "", "", "./", name()+"/", name()+"/", name()+"//", name()+"/../") + name()
	if r.IntN(6) == 0 {
		path += pick(r, "/", "/", "/.", "/./", "/..")
	}
	fmt.Fprint(r.log, " ", path)
	return path
}

// number picks an argument.
func (r *randomRound) number(choices ...int) int {
	number := pick(r, choices...)
	fmt.Fprintf(r.log, " %#o", number)
	return number
}

func (r *randomRound) mode() uint32 { return uint32(r.number(0o777, 0o755, 0o700, 0o1777)) }

func (r *randomRound) call() error {
	const here, noFollow = unix.AT_FDCWD, unix.AT_SYMLINK_NOFOLLOW
	name := pick(r, "open", "open", "open", "mkdir", "mkfifo", "symlink", "symlink", "link", "unlink", "rmdir",
		"rename", "rename", "chmod", "chown", "truncate", "utimes", "access")
	fmt.Fprint(r.log, name)
	switch name {
	case "open":
		return r.open()
	case "mkdir":
		return unix.Mkdir(r.path(), r.mode())
	case "mkfifo":
		return unix.Mkfifo(r.path(), r.mode())
	case "symlink":
		target := pick(r, "a", "b", "c", "a/b", "b/", "c/.")
		fmt.Fprint(r.log, " ", target)
		return unix.Symlink(target, r.path())
	case "link":
		return unix.Linkat(here, r.path(), here, r.path(), r.number(0, unix.AT_SYMLINK_FOLLOW))
	case "unlink":
		return unix.Unlink(r.path())
	case "rmdir":
		return unix.Rmdir(r.path())
	case "rename":
		from, to := r.path(), r.path()
		return unix.Renameat2(here, from, here, to, uint(r.number(0, 0, unix.RENAME_NOREPLACE, unix.RENAME_EXCHANGE)))
	case "chmod":
		return unix.Chmod(r.path(), r.mode())
	case "chown":
		return unix.Fchownat(here, r.path(), -1, os.Getegid(), r.number(0, noFollow))
	case "truncate":
		return unix.Truncate(r.path(), int64(r.number(0, 3, -1)))
	case "utimes":
		return unix.UtimesNanoAt(here, r.path(), []unix.Timespec{{Sec: 1}, {Sec: 1}}, r.number(0, noFollow))
	}
	return unix.Access(r.path(), unix.W_OK)
}

func (r *randomRound) open() error {
	path := r.path()
	flags := r.number(unix.O_WRONLY, unix.O_RDWR, unix.O_WRONLY|unix.O_TRUNC,
		unix.O_RDWR|unix.O_APPEND, unix.O_RDONLY) |
		r.number(0, unix.O_CREAT, unix.O_CREAT, unix.O_CREAT|unix.O_EXCL) |
		r.number(0, 0, 0, 0, unix.O_NOFOLLOW, unix.O_DIRECTORY)
	if flags&unix.O_CREAT != 0 && !linux.KernelAtLeast(6, 4) {
		// Older kernels would make a file, and then fail.
		flags &^= unix.O_DIRECTORY
	}
	fd, err := unix.Open(path, flags|unix.O_NONBLOCK, uint32(r.number(0o666, 0o755, 0o444)))
	if flags&unix.O_ACCMODE == unix.O_RDONLY && err == nil {
		return unix.Close(fd)
	}
	return writeTo(fd, err)
}

func (r *randomRound) describe(path string, entry fs.DirEntry, err error) error {
	var stat unix.Stat_t
	if err == nil {
		err = unix.Lstat(path, &stat)
	}
	if entry.IsDir() {
		// A folder's size depends on its history.
		stat.Size = 0
	}
	if entry.Type() == fs.ModeNamedPipe {
		// On a read-only mount a write leaves its time alone.
		stat.Mtim.Sec = 0
	}
	target, _ := os.Readlink(path)
	fmt.Fprintf(r.log, "%s: mode %o, %d links, %d bytes, time set %t %s\n",
		path, stat.Mode, stat.Nlink, stat.Size, stat.Mtim.Sec == 1, target)
	return err
}
