package engine

import (
	"slices"
	"testing"
)

// Every Linux host has a mount at /dev/pts.
func TestSealSubmounts(t *testing.T) {
	outer, sealed := Mount{From: "/dev", To: "/x", Folder: true}, Mount{From: "/dev/pts", To: "/x/pts", Folder: true}
	for name, c := range map[string]struct {
		mounts []Mount
		want   bool
	}{
		"read-only": {[]Mount{outer}, true},
		"writable":  {[]Mount{{"/dev", "/x", true, true}}, false},
		"covered":   {[]Mount{outer, {To: "/x/pts", Folder: true}}, false},
		"granted":   {[]Mount{outer, {"/dev/pts", "/x/pts", true, true}}, false},
	} {
		l := &Layout{Mounts: c.mounts}
		if err := l.SealSubmounts(); err != nil || slices.Contains(l.Mounts, sealed) != c.want {
			t.Errorf("%s: the mounts are %v, and the error %v", name, l.Mounts, err)
		}
	}
}
