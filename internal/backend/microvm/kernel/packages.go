//go:build unix

package kernel

import (
	"archive/tar"
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/cordon-sandbox/cordon/internal/base/state"
)

// unpack takes from a package the few files that may be needed. It makes no link.
func (j Job) unpack(name, root string) error {
	file, err := os.Open(name)
	if err != nil {
		return err
	}
	defer file.Close()
	data, err := dataOf(bufio.NewReader(file))
	if err == nil {
		err = j.expanded(data, func(plain io.Reader) error { return extract(tar.NewReader(plain), root) })
	}
	if err != nil {
		return fmt.Errorf("%s is not a whole .deb file or tar archive: %w", name, err)
	}
	return nil
}

// dataOf returns the data archive of a .deb file, and any other file as it is.
func dataOf(file *bufio.Reader) (io.Reader, error) {
	const magic = "!<arch>\n"
	if start, _ := file.Peek(len(magic)); string(start) != magic {
		return file, nil
	}
	for skip := int64(len(magic)); ; {
		var header [60]byte
		if _, err := io.CopyN(io.Discard, file, skip); err != nil {
			return nil, err
		}
		if _, err := io.ReadFull(file, header[:]); err != nil {
			return nil, err
		}
		size, err := strconv.ParseUint(strings.TrimSpace(string(header[48:58])), 10, 40)
		if err != nil {
			return nil, errors.New("a member has no size")
		}
		if strings.HasPrefix(string(header[:]), "data.tar") {
			return io.LimitReader(file, int64(size)), nil
		}
		skip = int64(size + size%2)
	}
}

func extract(archive *tar.Reader, root string) error {
	for {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		name := path.Clean("/" + header.Name)[1:]
		if header.Typeflag != tar.TypeReg || !mayBeNeeded(name) {
			continue
		}
		content, err := readAll(archive)
		if err == nil {
			err = state.MakeDir(filepath.Join(root, path.Dir(name)))
		}
		if err == nil {
			err = os.WriteFile(filepath.Join(root, name), content, 0o600)
		}
		if err != nil {
			return err
		}
	}
}

func mayBeNeeded(name string) bool {
	if _, isModule := moduleName(name); isModule {
		folders := []string{
			"drivers/virtio", "drivers/char", "net/9p", "net/ipv4", "net/unix",
			"fs/9p", "fs/netfs", "fs/fscache", "fs/overlayfs",
		}
		return slices.ContainsFunc(folders, func(folder string) bool {
			return strings.HasSuffix(path.Dir(name), folder)
		})
	}
	return path.Base(name) == builtinList || slices.ContainsFunc(imagePatterns(), func(pattern string) bool {
		matches, _ := path.Match(pattern, name)
		return matches
	})
}
