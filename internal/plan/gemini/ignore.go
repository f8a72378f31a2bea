package gemini

import (
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/cordon-sandbox/cordon/internal/policy"
)

// Ignore is the lines of a .geminiignore.
type Ignore []ignoreLine

type ignoreLine struct {
	// glob is relative to the workspace.
	glob                string
	negated, folderOnly bool
}

// ParseIgnore reads gitignore syntax.
func ParseIgnore(path string, content []byte) (Ignore, error) {
	text, err := PlainText(path, content)
	if err != nil {
		return nil, err
	}
	var lines Ignore
	number := 0
	for written := range strings.SplitSeq(text, "\n") {
		number++
		glob := strings.TrimSpace(written)
		if strings.HasSuffix(glob, `\`) && strings.Contains(written, glob+" ") {
			glob += " "
		}
		if glob == "" || glob[0] == '#' {
			continue
		}
		var line ignoreLine
		glob, line.negated = strings.CutPrefix(glob, "!")
		glob, line.folderOnly = strings.CutSuffix(glob, "/")
		if !strings.Contains(glob, "/") {
			glob = "**/" + glob
		}
		glob = strings.TrimPrefix(strings.TrimPrefix(glob, "./"), "/")
		if glob == "**" || strings.HasSuffix(glob, "/**") {
			glob += "/*"
		}
		// Such a line matches nothing, and must not reach out of the workspace.
		if !fs.ValidPath(strings.ToValidUTF8(strings.ReplaceAll(glob, `\.`, "."), "?")) || glob == "." {
			continue
		}
		if line.glob = escapeBraces(glob); !doublestar.ValidatePattern(line.glob) {
			return nil, faultAt(path, number, fmt.Errorf("%q is not a pattern", written),
				`close each [, or escape it with \`)
		}
		if len(lines) == maxItems {
			return nil, tooMany(path, number, "patterns")
		}
		lines = append(lines, line)
	}
	return lines, nil
}

// escapeBraces keeps braces ordinary, as they are to git.
func escapeBraces(glob string) string {
	return strings.NewReplacer(`\\`, `\\`, `\{`, `\{`, `\}`, `\}`, "{", `\{`, "}", `\}`).Replace(glob)
}

// Globs returns what to hide, relative to the workspace. A hidden pattern can have
// no exceptions, so one that a ! line overrules for a file that exists gives way
// to the list of its other matches.
func (lines Ignore) Globs(workspace fs.FS) []string {
	overruled, matches := make([]bool, len(lines)), make([][]string, len(lines))
	var globs []string
	visit := func(path string, entry fs.DirEntry, err error) error {
		if path == "." || path == ".git" && entry.IsDir() {
			return skipUnless(path == ".")
		}
		if err != nil {
			// It may hold matches, and could be opened up later.
			globs = append(globs, policy.EscapeGlob(path))
			return fs.SkipDir
		}
		var matching []int
		last := -1
		for i, line := range lines {
			if doublestar.MatchUnvalidated(line.glob, path) {
				if matching = append(matching, i); entry.IsDir() || !line.folderOnly {
					last = i
				}
			}
		}
		if last >= 0 && !lines[last].negated {
			matches[last] = append(matches[last], policy.EscapeGlob(path))
			return skipUnless(!entry.IsDir())
		}
		for _, i := range matching {
			overruled[i] = true
		}
		return nil
	}
	if slices.ContainsFunc(lines, func(line ignoreLine) bool { return line.negated }) {
		_ = fs.WalkDir(workspace, ".", visit)
	}
	for i, line := range lines {
		switch {
		case line.negated:
		case overruled[i]:
			globs = append(globs, matches[i]...)
		default:
			globs = append(globs, line.glob)
		}
	}
	return globs
}

func skipUnless(enter bool) error {
	if enter {
		return nil
	}
	return fs.SkipDir
}
