//go:build unix

package hook

import (
	"crypto/rand"
	"io"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/cordon-sandbox/cordon"
	"github.com/cordon-sandbox/cordon/internal/base/paths"
)

// Trail is a file in a sandbox's temp folder, in which a line says where it ended.
type Trail struct{ temp, name string }

// NewTrail returns a trail in temp, the host's path to the sandbox's $TMPDIR.
func NewTrail(temp string) Trail { return Trail{temp, ".cordon-cd-" + rand.Text()[:8]} }

// Leave wraps line so that it writes the trail if it succeeds, as Claude Code's
// own shell does. A line that a rule lets out of the sandbox leaves none.
func (t Trail) Leave(line string) string {
	return "eval " + paths.Quote(" "+line) +
		` && { test -z "$` + cordon.SandboxVariable + `" || pwd -P >| "$TMPDIR/` + t.name + `" || :; } 2>/dev/null`
}

// Take removes the trail and returns the path in it, if there is one. The sandbox
// may have put anything there.
func (t Trail) Take() (folder string, found bool) {
	root, err := os.OpenRoot(t.temp)
	if err != nil {
		return "", false
	}
	defer root.Close()
	defer func() { _ = root.Remove(t.name) }()
	file, err := root.OpenFile(t.name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return "", false
	}
	defer file.Close()
	if info, err := file.Stat(); err != nil || !info.Mode().IsRegular() {
		return "", false
	}
	const longestPath = 4096
	content, _ := io.ReadAll(io.LimitReader(file, longestPath))
	folder, found = strings.CutSuffix(string(content), "\n")
	return folder, found && filepath.IsAbs(folder)
}

// Holds reports whether folder is a folder of the workspace, with no link on the way.
func (c Conversation) Holds(folder string) bool {
	if !paths.Within(folder, c.Workspace) || paths.Real(folder) != folder {
		return false
	}
	info, err := os.Stat(folder)
	return err == nil && info.IsDir()
}
