//go:build unix

package stage

import (
	"crypto/sha256"
	"testing"
)

func TestABaseWithPlainHashesOfZeros(t *testing.T) {
	s := staged(t, "for f in edited touched; do dd if=/dev/null of=$f bs=1048576 seek=17; done")
	base, err := s.loadBase()
	must(t, err)
	for i := range base.Entries {
		base.Entries[i].Hash = sha256.Sum256(make([]byte, 17<<20))
	}
	for _, name := range []string{baseFile, copyScan, hostScan} {
		must(t, s.save(base, name))
	}
	shell(t, s.Tree(), "echo x >> edited; touch touched")
	shell(t, s.Workspace, "touch edited touched")
	for range 2 {
		changes, err := s.Changes(t.Context(), nil, unprotected)
		if err != nil || len(changes) != 1 || changes[0].Path != "edited" || changes[0].Conflict {
			t.Fatalf("got %+v, %v", changes, err)
		}
	}
	_, err = s.Apply(t.Context(), nil, unprotected, nil)
	must(t, err)
	shell(t, s.Workspace, "cmp edited "+s.Tree()+"/edited")
}
