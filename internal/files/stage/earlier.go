//go:build unix

package stage

import (
	"bufio"
	"errors"
	"io"
	"os"

	"github.com/cordon-sandbox/cordon/internal/files/tree"
)

// WriteDiffFrom writes a git-style diff from an earlier state of root to its
// present one. content opens a file as it was. Binary files are only named, and
// folders and all that is in .git are left out.
func WriteDiffFrom(w io.Writer, root string, earlier []tree.Entry, content func(tree.Entry) (*os.File, error)) error {
	p := printer{out: bufio.NewWriter(w)}
	for _, entry := range earlier {
		if gitFolder(entry.Path) != "" {
			continue
		}
		before, after := storedSide(entry, content), readSide(root, entry.Path)
		if before.err == nil && after.err == nil && (before.binary() || after.binary()) {
			p.note(entry.Path, "binary file changed")
		} else if err := p.change(entry.Path, before, after); err != nil {
			return err
		}
	}
	return p.out.Flush()
}

func storedSide(e tree.Entry, content func(tree.Entry) (*os.File, error)) side {
	switch {
	case e.Kind == tree.Link:
		return side{mode: gitLink, content: []byte(e.Link)}
	case e.Kind != tree.File:
		return side{}
	case e.Size > maxDiff:
		return side{err: errTooLarge}
	}
	file, err := content(e)
	if err != nil {
		return side{err: err}
	}
	stored := side{mode: gitFile}
	if e.Mode&0o100 != 0 {
		stored.mode = gitProgram
	}
	stored.content, err = io.ReadAll(io.LimitReader(file, maxDiff))
	stored.err = errors.Join(err, file.Close())
	return stored
}
