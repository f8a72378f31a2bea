//go:build unix

package checkpoint

import (
	"maps"
	"slices"
	"strings"

	"github.com/cordon-sandbox/cordon/internal/files/tree"
)

// refs maps each ref to an object ID, or to the line that names another ref.
type refs map[string]string

func isObjectID(text string) bool {
	return (len(text) == 40 || len(text) == 64) && strings.Trim(text, "0123456789abcdef") == ""
}

// isRefValue reports whether a loose ref or a HEAD can hold text.
func isRefValue(text string) bool { return isObjectID(text) || strings.HasPrefix(text, "ref: refs/") }

// isWork reports whether a ref is of a kind that work in another worktree makes.
func isWork(ref string) bool {
	kind, _, _ := strings.Cut(strings.TrimPrefix(ref, "refs/"), "/")
	return kind == "heads" || kind == "tags" || kind == "remotes" || ref == "refs/stash"
}

// parsePacked reads packed-refs. It is sound if no line had to be left out.
func parsePacked(text string) (packed refs, sound bool) {
	packed, sound = refs{}, text == "" || strings.HasSuffix(text, "\n")
	for line := range strings.Lines(text) {
		line = strings.TrimSuffix(line, "\n")
		id, ref, _ := strings.Cut(line, " ")
		switch {
		case isObjectID(id) && strings.HasPrefix(ref, "refs/"):
			packed[ref] = id
		case len(packed) == 0 && strings.HasPrefix(line, "# pack-refs with:"):
		case len(packed) > 0 && strings.HasPrefix(line, "^") && isObjectID(line[1:]):
		default:
			sound = false
		}
	}
	return packed, sound
}

// packedText has no header, so git sorts and peels it.
func (r refs) packedText() string {
	var text strings.Builder
	for _, ref := range slices.Sorted(maps.Keys(r)) {
		text.WriteString(r[ref] + " " + ref + "\n")
	}
	return text.String()
}

// refStore is the refs of a repository at one moment, without those that do not parse.
type refStore struct {
	loose, packed refs
	// sound is about packed-refs.
	sound bool
}

func (s refStore) all() refs {
	all := maps.Clone(s.packed)
	maps.Copy(all, s.loose)
	return all
}

func (g gitFolder) refs() (refStore, error) {
	text, sound, err := g.read("packed-refs", maxList)
	if err != nil {
		return refStore{}, err
	}
	s := refStore{loose: refs{}}
	s.packed, s.sound = parsePacked(text)
	s.sound = s.sound && sound
	for _, e := range g.files.Beneath(g.dir + "/refs") {
		if ref := e.Path[len(g.dir)+1:]; e.Kind == tree.File {
			value, _, err := g.read(ref, maxPointer)
			if err != nil {
				return refStore{}, err
			}
			if value = strings.TrimSpace(value); isRefValue(value) {
				s.loose[ref] = value
			}
		}
	}
	return s, nil
}
