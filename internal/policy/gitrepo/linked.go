// Package gitrepo finds, without running git, the files of a repository that
// git on the host would run or trust. Everything that it reads is untrusted.
package gitrepo

import (
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/cordon-sandbox/cordon/internal/base/paths"
	"github.com/cordon-sandbox/cordon/internal/base/textfile"
	"github.com/cordon-sandbox/cordon/internal/policy/gitconfig"
)

// maxPointer bounds a file that holds one path.
const maxPointer = 8 << 10

// Linked returns the git folder outside workspace that a commit there writes
// to, when workspace is a linked worktree or a submodule, and otherwise "".
// The pointer in the workspace could be forged, so the folder must point back.
func Linked(workspace string) string {
	gitDir := readPointer(filepath.Join(workspace, ".git"), "gitdir: ")
	if gitDir == "" || paths.Within(gitDir, workspace) || !isRepository(gitDir) {
		return ""
	}
	if readPointer(filepath.Join(gitDir, "gitdir"), "") == filepath.Join(workspace, ".git") {
		common := commonDir(gitDir)
		if filepath.Dir(gitDir) == filepath.Join(common, "worktrees") && isRepository(common) {
			return common
		}
		return ""
	}
	entries, _ := gitconfig.Load(filepath.Join(gitDir, "config"), "")
	for _, entry := range entries {
		if entry.Name() == "core.worktree" && paths.Real(paths.Absolute(entry.Value, gitDir, "")) == workspace {
			return gitDir
		}
	}
	return ""
}

// WorkingTree returns the top of the working tree that path lies beneath, or "".
func WorkingTree(path string) string {
	for top := filepath.Dir(path); top != "/"; top = filepath.Dir(top) {
		if has(top, ".git") {
			return top
		}
	}
	return ""
}

// GitDirOf returns the git folder of the working tree at top, or "".
func GitDirOf(top string) string {
	dotGit := filepath.Join(top, ".git")
	info, err := os.Stat(dotGit)
	switch {
	case err != nil:
		return ""
	case info.IsDir():
		return paths.Real(dotGit)
	}
	return readPointer(dotGit, "gitdir: ")
}

func commonDir(gitDir string) string {
	if common := readPointer(filepath.Join(gitDir, "commondir"), ""); common != "" {
		return common
	}
	return gitDir
}

// isRepository is true of every folder that git would take for a git folder.
func isRepository(folder string) bool {
	return hasHead(folder) && (has(folder, "objects") || has(folder, "commondir"))
}

func hasHead(folder string) bool {
	info, err := os.Lstat(filepath.Join(folder, "HEAD"))
	return err == nil && !info.IsDir()
}

func has(folder, name string) bool {
	_, err := os.Lstat(filepath.Join(folder, name))
	return err == nil
}

// readPointer returns where the one-line file leads, or "".
func readPointer(file, prefix string) string {
	target, found := strings.CutPrefix(string(readRegular(file, maxPointer)), prefix)
	target = strings.TrimRight(target, "\r\n")
	if !found || target == "" {
		return ""
	}
	if !filepath.IsAbs(target) {
		target = filepath.Dir(file) + "/" + target
	}
	return paths.Real(target)
}

// readRegular returns the start of a regular file, and never waits on a FIFO.
func readRegular(name string, limit int64) []byte {
	file, err := textfile.Open(name)
	if err != nil {
		return nil
	}
	defer file.Close()
	content, _ := io.ReadAll(io.LimitReader(file, limit))
	return content
}
