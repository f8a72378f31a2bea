//go:build unix

// Package rootfs turns an image archive into a root folder, as an ordinary
// user. The archive is untrusted: nothing in it can write outside that folder.
package rootfs

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"github.com/cordon-sandbox/cordon/internal/base/hint"
	"github.com/cordon-sandbox/cordon/internal/base/lock"
	"github.com/cordon-sandbox/cordon/internal/base/state"
)

// Unpack returns the root folder and the variables of the image in an OCI or
// `docker save` archive. The folder lies in cacheDir, and is made once for each
// content. progress, if set, is told of the layers' bytes. A folder is returned as it is.
func Unpack(
	ctx context.Context, archive, cacheDir string, progress func(done, total int),
) (dir string, env []string, err error) {
	info, err := os.Stat(archive)
	switch {
	case err != nil:
	case info.IsDir():
		return archive, nil, nil
	case !info.Mode().IsRegular():
		err = errors.New("it is neither a file nor a folder")
	default:
		if dir, env, err = unpack(ctx, archive, cacheDir, progress); err == nil || ctx.Err() != nil {
			return dir, env, err
		}
	}
	fix := "name a root folder, or an archive from: docker save -o FILE IMAGE"
	if errors.Is(err, unix.ENOSPC) || errors.Is(err, unix.EDQUOT) {
		fix = "make room in " + cacheDir
	}
	return "", nil, hint.Wrap(fmt.Errorf("unpacking the image %s: %w", archive, err), fix)
}

func unpack(
	ctx context.Context, path, cacheDir string, progress func(done, total int),
) (dir string, env []string, err error) {
	if err := state.MakeDir(cacheDir); err != nil {
		return "", nil, err
	}
	file, err := openPlain(path, cacheDir)
	if err != nil {
		return "", nil, err
	}
	defer file.Close()
	img, err := readImage(file)
	if err != nil {
		return "", nil, err
	}
	// Each layer is held to its digest, so the digests name the content.
	key := sha256.New()
	for _, l := range img.layers {
		fmt.Fprintf(key, "%q", l.digest)
	}
	dir = filepath.Join(cacheDir, "v1-"+hex.EncodeToString(key.Sum(nil)))
	if _, err := os.Stat(dir); err == nil {
		return dir, img.env, nil
	}
	return dir, img.env, build(ctx, img, dir, progress)
}

// build makes dir appear whole or not at all.
func build(ctx context.Context, img *image, dir string, progress func(done, total int)) error {
	held, err := lock.Folder(ctx, filepath.Dir(dir), "another cordon that is unpacking an image in "+filepath.Dir(dir))
	if err != nil {
		return err
	}
	defer held.Close()
	if _, err := os.Stat(dir); err == nil {
		return nil
	}
	// What a crash left is under the same name.
	partial := filepath.Join(filepath.Dir(dir), "partial")
	if err := os.RemoveAll(partial); err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(partial) }()
	if err := os.Mkdir(partial, 0o755); err != nil {
		return err
	}
	root, err := os.OpenRoot(partial)
	if err != nil {
		return err
	}
	defer root.Close()
	count := &counter{tell: progress}
	for _, l := range img.layers {
		count.total += int(l.content.Size())
	}
	for i, l := range img.layers {
		if err := applyLayer(root, io.TeeReader(l.content, count), l.digest); err != nil {
			return fmt.Errorf("layer %d: %w", i+1, err)
		}
	}
	return os.Rename(partial, dir)
}

type counter struct {
	done, total int
	tell        func(done, total int)
}

func (c *counter) Write(data []byte) (int, error) {
	if c.done += len(data); c.tell != nil {
		c.tell(c.done, c.total)
	}
	return len(data), nil
}
