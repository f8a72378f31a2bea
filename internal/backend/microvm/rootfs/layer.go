//go:build unix

package rootfs

import (
	"archive/tar"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"strings"
	"syscall"
)

// A whiteout removes a name of the layers below, and an opaque one all in its folder.
const (
	whiteout = ".wh."
	opaque   = ".wh..wh..opq"
)

// unpacker lays one layer over those below. The root keeps it from writing outside.
type unpacker struct {
	root *os.Root
	// own holds this layer's paths, and the folders above them.
	own map[string]bool
}

func applyLayer(root *os.Root, content io.Reader, digest string) error {
	plain, _, err := decompress(content)
	if err != nil {
		return err
	}
	sum := sha256.New()
	plain = io.TeeReader(plain, sum)
	u := unpacker{root: root, own: map[string]bool{}}
	for entries := tar.NewReader(plain); ; {
		header, err := entries.Next()
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return err
		}
		if err := u.apply(header, entries); err != nil {
			// The error's own path would be the archive's text, unquoted.
			if errno, isErrno := errors.AsType[syscall.Errno](err); isErrno {
				err = errno
			}
			return fmt.Errorf("%q: %w", header.Name, err)
		}
	}
	if _, err := io.Copy(io.Discard, plain); err != nil {
		return err
	}
	if fmt.Sprintf("sha256:%x", sum.Sum(nil)) != digest {
		return errors.New("it is damaged, since it does not match its digest")
	}
	return nil
}

// resolve follows the links in a name's folder as they would lead inside the image.
func (u unpacker) resolve(name string) (string, error) {
	rest, last := path.Split(path.Join("/", name))
	here := "/"
	for hops := 0; rest != ""; {
		var step string
		step, rest, _ = strings.Cut(rest, "/")
		next := path.Join(here, step)
		target, err := u.root.Readlink("." + next)
		if err != nil {
			here = next
			continue
		}
		if hops++; hops > maxHops {
			return "", syscall.ELOOP
		}
		if rest = target + "/" + rest; path.IsAbs(target) {
			here = "/"
		}
	}
	return path.Join(".", here, last), nil
}

func (u unpacker) apply(header *tar.Header, content io.Reader) error {
	name, err := u.resolve(header.Name)
	if err != nil || name == "." || header.Typeflag == tar.TypeXGlobalHeader {
		return err
	}
	folder, last := path.Dir(name), path.Base(name)
	switch removed, isWhiteout := strings.CutPrefix(last, whiteout); {
	case last == opaque:
		return u.clear(folder)
	case isWhiteout && (removed == "" || removed == "." || removed == ".."):
		return syscall.EINVAL
	case isWhiteout:
		return u.removeLower(path.Join(folder, removed))
	}
	if err := u.root.MkdirAll(folder, 0o755); err != nil {
		return err
	}
	for at := name; at != "."; at = path.Dir(at) {
		u.own[at] = true
	}
	if old, err := u.root.Lstat(name); err == nil && (!old.IsDir() || header.Typeflag != tar.TypeDir) {
		if err := u.root.RemoveAll(name); err != nil {
			return err
		}
	}
	// The user owns it all, and must be able to read and remove it. No set-id bit is kept.
	mode := fs.FileMode(header.Mode) & 0o755
	switch header.Typeflag {
	case tar.TypeDir:
		return u.root.MkdirAll(name, mode|0o700)
	case tar.TypeSymlink:
		return u.root.Symlink(header.Linkname, name)
	case tar.TypeLink:
		source, err := u.resolve(header.Linkname)
		if err != nil {
			return err
		}
		return u.root.Link(source, name)
	case tar.TypeReg, tar.TypeGNUSparse:
		file, err := u.root.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
		if err != nil {
			return err
		}
		_, err = io.Copy(file, content)
		// Python trusts its compiled files by the time of their sources.
		return errors.Join(err, file.Chmod(mode|0o400), file.Close(),
			u.root.Chtimes(name, header.ModTime, header.ModTime))
	}
	// Devices and FIFOs are left out.
	return nil
}

// removeLower removes what the layers below have at name.
func (u unpacker) removeLower(name string) error {
	if u.own[name] {
		return u.clear(name)
	}
	if err := u.root.RemoveAll(name); !errors.Is(err, syscall.ENOTDIR) {
		return err
	}
	return nil
}

func (u unpacker) clear(folder string) error {
	if info, err := u.root.Lstat(folder); err != nil || !info.IsDir() {
		return nil //nolint:nilerr // There is nothing to clear.
	}
	listing, err := u.root.Open(folder)
	if err != nil {
		return err
	}
	names, err := listing.Readdirnames(0)
	listing.Close()
	for _, name := range names {
		err = errors.Join(err, u.removeLower(path.Join(folder, name)))
	}
	return err
}
