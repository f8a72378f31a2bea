package guest

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"github.com/cordon-sandbox/cordon/internal/guest/vminit"
	"github.com/cordon-sandbox/cordon/internal/proto/wire"
)

// Folders of the initramfs, where a machine's file system is put together.
const (
	ownParts    = "/own"
	liveShare   = "/live"
	cachedShare = "/cached"
	newRoot     = "/new"
)

const harmless = unix.MS_NOSUID | unix.MS_NODEV

func mount(source, target, kind string, flags uintptr, options string) error {
	if err := unix.Mount(source, target, kind, flags, options); err != nil {
		return &os.PathError{Op: "mounting " + cmp.Or(kind, source) + " at", Path: target, Err: err}
	}
	return nil
}

func mountNew(kind, target string, flags uintptr, options string) error {
	return cmp.Or(os.MkdirAll(target, 0o755), mount(kind, target, kind, flags, options))
}

func bindReadOnly(path string) error {
	return cmp.Or(mount(path, path, "", unix.MS_BIND, ""),
		mount("", path, "", unix.MS_BIND|unix.MS_REMOUNT|unix.MS_RDONLY, ""))
}

// mountOwnParts makes /proc, /sys and /dev, which no policy changes, before the boot is saved.
func mountOwnParts() error {
	const dev = ownParts + "/dev/"
	defer unix.Umask(unix.Umask(0))
	err := errors.Join(
		mountNew("proc", ownParts+"/proc", harmless, ""),
		mountNew("sysfs", ownParts+"/sys", harmless|unix.MS_RDONLY, ""),
		mountNew("tmpfs", dev, unix.MS_NOSUID, "mode=755"),
		mountNew("devpts", dev+"pts", unix.MS_NOSUID, "ptmxmode=666,mode=620"),
		mountNew("tmpfs", dev+"shm", harmless, ""),
	)
	for name, number := range map[string][2]uint32{
		"null": {1, 3}, "zero": {1, 5}, "full": {1, 7}, "random": {1, 8}, "urandom": {1, 9}, "tty": {5, 0},
	} {
		err = errors.Join(err, unix.Mknod(dev+name, unix.S_IFCHR|0o666, int(unix.Mkdev(number[0], number[1]))))
	}
	const fds = "/proc/self/fd"
	for name, target := range map[string]string{
		"ptmx": "pts/ptmx", "fd": fds, "stdin": fds + "/0", "stdout": fds + "/1", "stderr": fds + "/2",
	} {
		err = errors.Join(err, os.Symlink(target, dev+name))
	}
	return err
}

func mountShare(target string, fd int, flags uintptr, cache string) error {
	defer unix.Close(fd)
	options := fmt.Sprintf(
		"trans=fd,rfdno=%d,wfdno=%[1]d,version=9p2000.L,aname=/,access=any,noxattr,msize=262144,cache=%s", fd, cache)
	return mountNew("9p", target, harmless|unix.MS_NOATIME|flags, options)
}

// enterParts makes parts the root. A mere chroot would forbid user namespaces.
func enterParts(parts []wire.Part) error {
	// What is granted among the cached files must still reach the host at once.
	err := cmp.Or(mountShare(liveShare, vminit.LiveFD, 0, "mmap"),
		mountShare(cachedShare, vminit.CachedFD, unix.MS_SYNCHRONOUS, "loose"))
	if err != nil {
		return err
	}
	for _, part := range parts {
		if err := placePart(part); err != nil {
			return err
		}
		if part.Path != "/" {
			continue
		}
		for _, own := range []string{"/proc", "/sys", "/dev"} {
			if err := mount(ownParts+own, newRoot+own, "", unix.MS_MOVE, ""); err != nil {
				return err
			}
		}
	}
	if err := cmp.Or(unix.Chdir(newRoot), mount(".", "/", "", unix.MS_MOVE, ""), unix.Chroot(".")); err != nil {
		return err
	}
	// Every program starts by way of these links. One that is held open is not looked up again.
	for _, link := range []string{"/bin", "/lib", "/lib64"} {
		_, _ = unix.Open(link, unix.O_PATH|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
	}
	return nil
}

func placePart(part wire.Part) error {
	source, target := liveShare+part.Path, filepath.Join(newRoot, part.Path)
	switch part.Kind {
	case wire.InMemory:
		return mount("tmpfs", target, "tmpfs", harmless, "")
	case wire.Cached:
		source = cachedShare + part.Path
	}
	info, err := os.Lstat(source)
	if err != nil || info.Mode().Type() == os.ModeSymlink {
		// A rule may name what is not there.
		return nil //nolint:nilerr
	}
	if _, err := os.Lstat(target); err != nil {
		// Only in memory can it be missing.
		if info.IsDir() {
			_ = os.MkdirAll(target, 0o755)
		} else if os.MkdirAll(filepath.Dir(target), 0o755) == nil {
			_ = os.WriteFile(target, nil, 0o444)
		}
	}
	return mount(source, target, "", unix.MS_BIND, "")
}
