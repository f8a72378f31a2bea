package gitconfig

import (
	"os/user"
	"path/filepath"
	"slices"
	"strings"

	"github.com/cordon-sandbox/cordon/internal/base/textfile"
)

const (
	maxDepth    = 10 // git's own limit
	maxFiles    = 1000
	maxLoadSize = 16 << 20 // of all files together
)

// Load returns the entries of file, with those of each included file in the
// place of its include. It follows every includeIf whatever its condition, which
// may hold later. included has the absolute paths of the included files, absent
// ones too.
//
// A file that is unreadable, too large or not regular gives no entries, and a
// malformed one gives those before the fault.
func Load(file, home string) (entries []Entry, included []string) {
	l := loader{home: home, filesLeft: maxFiles, bytesLeft: maxLoadSize}
	l.load(cleanPath(file), nil)
	return l.entries, l.included
}

type loader struct {
	home      string
	filesLeft int
	bytesLeft int64
	entries   []Entry
	included  []string
}

func (l *loader) load(file string, parents []string) {
	if len(parents) > maxDepth || slices.Contains(parents, file) {
		return
	}
	data, _ := textfile.Bytes(file, l.bytesLeft)
	l.bytesLeft -= int64(len(data))
	settings, _ := parse(data) // what precedes a fault is still worth protecting
	for _, s := range settings {
		l.entries = append(l.entries, s.Entry)
		if !isInclude(s) || l.filesLeft == 0 {
			continue
		}
		l.filesLeft--
		target, ok := l.resolve(s.Value, file)
		if !ok {
			continue
		}
		if !slices.Contains(l.included, target) {
			l.included = append(l.included, target)
		}
		l.load(target, append(parents, file))
	}
}

func isInclude(s setting) bool {
	conditional := s.Section == "includeif" && s.Subsection != ""
	return s.Key == "path" && !s.valueless && s.Value != "" && (conditional || s.Name() == "include.path")
}

// resolve finds the file that path names when it is written in the file from.
func (l *loader) resolve(path, from string) (string, bool) {
	switch {
	case strings.HasPrefix(path, "%(prefix)/"):
		return "", false // only git knows where it is installed
	case path[0] == '~':
		name, rest, _ := strings.Cut(path[1:], "/")
		home := l.home
		if name != "" {
			account, err := user.Lookup(name)
			if err != nil {
				return "", false
			}
			home = account.HomeDir
		}
		return cleanPath(home + "/" + rest), filepath.IsAbs(home)
	case !filepath.IsAbs(path):
		path = filepath.Dir(from) + "/" + path
	}
	return cleanPath(path), true
}

// cleanPath is filepath.Clean, except that ".." after a link goes where the
// kernel takes it.
func cleanPath(path string) string {
	if i := strings.LastIndex(path, "/../"); i >= 0 {
		if dir, err := filepath.EvalSymlinks(path[:i+len("/..")]); err == nil {
			return filepath.Join(dir, path[i+len("/../"):])
		}
	}
	return filepath.Clean(path)
}
