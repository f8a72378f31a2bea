//go:build unix

package container

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"

	"github.com/cordon-sandbox/cordon/internal/backend/engine"
	"github.com/cordon-sandbox/cordon/internal/base/display"
	"github.com/cordon-sandbox/cordon/internal/base/hint"
	"github.com/cordon-sandbox/cordon/internal/base/state"
	"github.com/cordon-sandbox/cordon/internal/base/textfile"
	"github.com/cordon-sandbox/cordon/internal/plan/config"
	"github.com/cordon-sandbox/cordon/internal/proto/backend"
)

func (t tier) imageName() string {
	if t.settings.Dockerfile != "" {
		return "built from " + t.settings.Dockerfile
	}
	return cmp.Or(t.settings.Image, DefaultImage)
}

// image names a Dockerfile's image by its content, so that a change is a missing image.
func (t tier) image() (string, error) {
	s := t.settings
	if s.Dockerfile == "" && filepath.IsAbs(s.Image) {
		return "", hint.Wrap(fmt.Errorf("--image %s is a path, and this backend takes an image's name", s.Image),
			"load it into the engine, and give its name")
	} else if s.Dockerfile == "" {
		return t.imageName(), nil
	}
	content, err := textfile.Bytes(s.Dockerfile, config.MaxFileSize)
	if err != nil {
		return "", fmt.Errorf("the Dockerfile: %w", err)
	}
	return "localhost/cordon-build:" + state.Key(s.Workspace+"\x00"+string(content)), nil
}

func lacksImage(failure *engine.Failure) bool {
	return failure.Mentions("no such image", "image not known", "image not available")
}

// Prepare implements backend.Preparer.
func (t tier) Prepare(options backend.Options) error {
	c, err := t.find()
	if err != nil {
		return err
	}
	image, err := c.image()
	if err == nil {
		_, err = c.Output("image", "inspect", "--format={{.Id}}", image)
	}
	if failure, failed := errors.AsType[*engine.Failure](err); failed && lacksImage(failure) {
		err = c.fetchImage(options.Context, options.Progress)
	}
	return c.explain(err)
}

func (c client) fetchImage(ctx context.Context, progress io.Writer) error {
	image, err := c.image()
	if err != nil {
		return err
	}
	doing, args := "pulling "+image, []string{"pull", image}
	fix := "check the image's name and your login to its registry, or name another with --image"
	if file := c.settings.Dockerfile; file != "" {
		doing, fix, args = "building "+file, "mend the Dockerfile", []string{
			"build", "--force-rm", "--tag", image, "--label", "cordon.workspace=" + c.settings.Workspace,
			"--file", file, c.settings.Workspace,
		}
	}
	if progress != nil {
		display.Say(progress, doing)
	}
	if err := engine.Run(c.Command(ctx, args...), progress); err != nil {
		return hint.Wrap(fmt.Errorf("%s: %w", doing, err), fix)
	}
	return nil
}

// Rehearse implements backend.Rehearser, with an image that has no file at all.
func (t tier) Rehearse() (string, error) {
	const image, emptyArchive = "localhost/cordon-empty:1", 1024
	c, err := t.find()
	if err != nil {
		return "", err
	}
	_, err = c.Output("image", "inspect", "--format={{.Id}}", image)
	if failure, failed := errors.AsType[*engine.Failure](err); failed && lacksImage(failure) {
		ctx, cancel := context.WithTimeout(context.Background(), engine.Patience)
		defer cancel()
		load := c.Command(ctx, "import", "-", image)
		load.Stdin = bytes.NewReader(make([]byte, emptyArchive))
		err = engine.Run(load, nil)
	}
	return image, c.explain(err)
}
