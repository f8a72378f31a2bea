//go:build unix

package tree

import "slices"

// Except returns changes, which are sorted by Order, without those that stays accepts and those
// that could then not be made: the removal of a folder that holds what stays, and all that would
// go into a folder that is not made.
func Except(changes []Change, stays func(Change) bool) []Change {
	dropped, needed := map[string]Change{}, map[string]bool{}
	for _, c := range slices.Backward(changes) {
		if stays(c) || needed[c.Path] && c.New.Kind != Folder {
			dropped[c.Path] = c
			if above, _ := split(c.Path); c.Old.Kind != Absent {
				needed[above] = true
			}
		}
	}
	rest := make([]Change, 0, len(changes)-len(dropped))
	for _, c := range changes {
		above, _ := split(c.Path)
		if parent, listed := dropped[above]; listed && parent.Old.Kind != Folder {
			dropped[c.Path] = c
		}
		if _, listed := dropped[c.Path]; !listed {
			rest = append(rest, c)
		}
	}
	return rest
}
