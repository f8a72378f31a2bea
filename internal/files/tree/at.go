//go:build unix

package tree

import (
	"errors"
	"os"
	"slices"

	"golang.org/x/sys/unix"
)

// Every function here acts on one name in an open folder, and follows no link.

func closeFD(fd int) { _ = unix.Close(fd) }

func openAt(dir int, name string, flags int) (int, error) {
	for {
		fd, err := unix.Openat(dir, name, flags|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0o600)
		if !errors.Is(err, unix.EINTR) {
			return fd, err
		}
	}
}

func statAt(dir int, name string, st *unix.Stat_t) error {
	for {
		if err := unix.Fstatat(dir, name, st, unix.AT_SYMLINK_NOFOLLOW); err == nil || !errors.Is(err, unix.EINTR) {
			return err
		}
	}
}

// gone reports that a name is missing, or that a file or link stands where a folder was.
func gone(err error) bool {
	return errors.Is(err, unix.ENOENT) || errors.Is(err, unix.ENOTDIR) || errors.Is(err, unix.ELOOP)
}

// lacks reports that we own something, and have denied ourselves some of these bits.
func lacks(st *unix.Stat_t, bits uint32) bool {
	return permissions(st)&bits != bits && int(st.Uid) == os.Geteuid()
}

// openFolder opens a folder to list and search, lending its owner the right to
// if need be. The folder's release gives that back.
func openFolder(dir int, name string) (folder, error) {
	var st unix.Stat_t
	if err := statAt(dir, name, &st); err != nil {
		return folder{}, err
	}
	f := folder{mode: permissions(&st)}
	closed := st.Mode&unix.S_IFMT == unix.S_IFDIR && lacks(&st, 0o500) && os.Geteuid() != 0
	f.lent = closed && chmodAt(dir, name, f.mode|0o500) == nil
	var err error
	if f.fd, err = openAt(dir, name, unix.O_RDONLY|unix.O_DIRECTORY); err != nil && f.lent {
		_ = chmodAt(dir, name, f.mode)
	}
	return f, err
}

type folder struct {
	fd   int
	mode uint32
	lent bool
}

func (f folder) release() {
	if f.lent {
		_ = unix.Fchmod(f.fd, f.mode)
	}
	closeFD(f.fd)
}

// openFile opens a regular file to read, even one that its owner has made unreadable.
func openFile(dir int, name string, st *unix.Stat_t) (*os.File, error) {
	const flags = unix.O_RDONLY | unix.O_NONBLOCK | unix.O_NOCTTY // it may have become a FIFO
	fd, err := openAt(dir, name, flags)
	closed := errors.Is(err, unix.EACCES) && statAt(dir, name, st) == nil && lacks(st, 0o400)
	if closed && chmodAt(dir, name, permissions(st)|0o400) == nil {
		if fd, err = openAt(dir, name, flags); err == nil {
			_ = unix.Fchmod(fd, permissions(st))
		} else {
			_ = chmodAt(dir, name, permissions(st))
		}
	}
	if err != nil {
		return nil, err
	}
	if err = unix.Fstat(fd, st); err == nil && st.Mode&unix.S_IFMT != unix.S_IFREG {
		err = unix.ENOENT
	}
	if err != nil {
		closeFD(fd)
		return nil, err
	}
	return os.NewFile(uintptr(fd), name), nil
}

func readLink(dir int, name string) (string, error) {
	var target [unix.PathMax]byte
	n, err := unix.Readlinkat(dir, name, target[:])
	return string(target[:max(n, 0)]), err
}

// list returns a folder's names, sorted.
func list(dir int) ([]string, error) {
	fd, err := openAt(dir, ".", unix.O_RDONLY|unix.O_DIRECTORY)
	if err != nil {
		return nil, err
	}
	file := os.NewFile(uintptr(fd), ".")
	defer file.Close()
	names, err := file.Readdirnames(-1)
	slices.Sort(names)
	return names, err
}

// renameAt never replaces anything.
func renameAt(fromDir int, from string, toDir int, to string) error {
	err := renameExclusive(fromDir, from, toDir, to)
	if !errors.Is(err, unix.EINVAL) && !errors.Is(err, unix.ENOSYS) && !errors.Is(err, unix.ENOTSUP) {
		return err
	}
	// NFS and some FUSE file systems have no such rename.
	if err = statAt(toDir, to, new(unix.Stat_t)); err == nil {
		return unix.EEXIST
	} else if !gone(err) {
		return err
	}
	return unix.Renameat(fromDir, from, toDir, to)
}
