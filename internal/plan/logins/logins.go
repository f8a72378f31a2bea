//go:build unix

// Package logins finds the logins that no list names. Tools keep them in a
// dot-folder of the home, or in a folder of their own under an XDG base folder,
// and mark them in one of two ways: by a name such as auth.json, or by closing
// the file to other users. A closed file counts unless it reads as plain settings.
package logins

import (
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"github.com/cordon-sandbox/cordon/internal/base/paths"
	"github.com/cordon-sandbox/cordon/internal/base/secret"
)

// Login is a file or folder that looks like one.
type Login struct {
	Path string
	// Tool is the tool's own folder, or "" for a file directly in a base folder.
	Tool     string
	Evidence secret.Evidence
}

// Search says where to look. All its paths are free of links.
type Search struct {
	Home string
	// Bases hold a folder for each tool, and Tools are such folders elsewhere.
	Bases, Tools []string
	// Skip is true of what is dealt with in another way.
	Skip func(path string) bool
	// Thorough looks deeper and reads files of any mode, to report and not to hide. It
	// leaves out what is unclear, since any store of data is full of that.
	Thorough bool
	// Folders shares listings with the caller.
	Folders Listings
}

// bounds keep the cost of a search apart from the size of the home.
type bounds struct{ depth, entries, folders, files int }

var (
	atStart  = bounds{depth: 3, entries: 256, folders: 512, files: 2048}
	thorough = bounds{depth: 4, entries: MaxEntries, folders: 10_000, files: 50_000}
)

type searcher struct {
	Search
	left  bounds
	found []Login
}

// Find returns the logins. It looks at all the tools' own folders before any deeper one.
func (s Search) Find() []Login {
	r := &searcher{Search: s, left: atStart}
	if s.Thorough {
		r.left = thorough
	}
	var level []folder
	for _, base := range slices.Concat([]string{s.Home}, s.Bases) {
		level = append(level, r.readBase(base)...)
	}
	for _, tool := range s.Tools {
		if !s.Skip(tool) && !r.holdsBase(tool) {
			level = append(level, folder{path: tool, tool: tool})
		}
	}
	seen := map[string]bool{}
	for range r.left.depth {
		var next []folder
		for _, f := range level {
			if !seen[f.path] && r.left.folders > 0 {
				seen[f.path] = true
				r.left.folders--
				next = append(next, r.read(f)...)
			}
		}
		level = next
	}
	return r.found
}

// folder is a tool's folder, or one inside it.
type folder struct {
	path, tool string
	// installed is true where the tool has programs, whose many files are closed only by a umask.
	installed bool
}

func (r *searcher) holdsBase(path string) bool {
	return paths.Within(r.Home, path) || slices.ContainsFunc(r.Bases, func(base string) bool {
		return paths.Within(base, path)
	})
}

func (r *searcher) readBase(base string) (tools []folder) {
	for _, entry := range r.Folders.Of(base).Entries {
		name := entry.Name()
		if base == r.Home && name[0] != '.' || isBulk(name) && (!r.Thorough || name != ".cache") {
			continue
		}
		path, kind := paths.Child(base, name), entry.Type()
		if !r.Skip(path) && kind == fs.ModeSymlink {
			// Dotfile managers keep the real one elsewhere.
			path, kind = follow(path)
		}
		switch {
		case r.Skip(path) || r.holdsBase(path):
		case kind.IsDir() && isLoginFolder(name):
			r.found = append(r.found, Login{Path: path, Evidence: secret.Clear})
		case kind.IsDir() && (r.Thorough || !slices.Contains(plainTools, name)):
			tools = append(tools, folder{path: path, tool: path})
		case kind.IsRegular():
			r.judge(path, name, folder{installed: true})
		}
	}
	return tools
}

func (r *searcher) read(f folder) (inner []folder) {
	entries := list(f.path, r.left.entries).Entries
	f.installed = f.installed || slices.ContainsFunc(entries, isInstallMark)
	for _, entry := range entries {
		name, kind := entry.Name(), entry.Type()
		if kind.IsDir() && !r.Thorough && !isSettingsFolder(name) {
			continue
		}
		path := paths.Child(f.path, name)
		if kind == fs.ModeSymlink && secret.FileName(name) {
			path, kind = follow(path)
		}
		switch {
		case kind.IsRegular():
			r.judge(path, name, f)
		case !kind.IsDir():
		case isLoginFolder(name) && !f.installed && !r.holdsCode(path):
			if !r.Skip(path) && !r.holdsBase(path) {
				r.found = append(r.found, Login{Path: path, Tool: f.tool, Evidence: secret.Clear})
			}
		case !isBulk(name) && !r.Skip(path):
			inner = append(inner, folder{path, f.tool, f.installed})
		}
	}
	return inner
}

// holdsCode is true of a project, a virtualenv or an installed tool, which can have any name.
func (r *searcher) holdsCode(path string) bool {
	return slices.ContainsFunc(list(path, r.left.entries).Entries, marksCode)
}

func (r *searcher) judge(path, name string, in folder) {
	isCode := slices.Contains(codeEndings, strings.ToLower(filepath.Ext(name)))
	// A script of secrets that the shell sources lies in the home itself.
	named := (!isCode || in.tool == "") && secret.FileName(name)
	if isCode && !named || isStartupFile(name) && !named && !r.Thorough || r.left.files == 0 || r.Skip(path) {
		return
	}
	r.left.files--
	file := look(path)
	evidence := secret.None
	switch {
	case file.size == 0 || file.isProgram && !named:
	case name == "debug.keystore": // Android's, whose password is the same everywhere
	case named && !file.isProgram && (!file.isPublic || secret.FileStem(name)):
		evidence = secret.Clear
	case file.isClosed || r.Thorough:
		if evidence = judgeContent(path, file.size); evidence == secret.Unclear && (in.installed || r.Thorough) {
			evidence = secret.None
		}
	}
	if evidence != secret.None {
		r.found = append(r.found, Login{Path: path, Tool: in.tool, Evidence: evidence})
	}
}
