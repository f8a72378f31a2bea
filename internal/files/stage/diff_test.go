//go:build unix

package stage

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func diffOf(t *testing.T, s Stage, protects Protects, colour bool) string {
	var out strings.Builder
	must(t, s.WriteDiff(&out, changesOf(t, s, protects), colour))
	return out.String()
}

func TestGitAppliesEveryKindOfChange(t *testing.T) {
	s := staged(t, `mkdir old dir; seq 30 | tee text gone mode old/f dir/f tolink todir; : >void
		printf 'a\0b' | tee bin gonebin; ln -s text link; ln -s text tofile`)
	shell(t, s.Tree(), `seq 2 31 >text; rm -r gone gonebin void link tofile tolink todir dir; chmod +x mode; mv old new
		seq 500 >>bin; printf '\0' >newbin; : >empty; ln -s mode link; ln -s text tolink; mkdir todir
		printf x | tee tofile dir todir/f 'a b' 'end ' 'q"\' é "$(printf 'x\n\033y')"`)
	gitApply(t, s)
	wantTree(t, s.Workspace, snap(t, s.Tree()))
}

func TestColourShowsControlCharacters(t *testing.T) {
	s := staged(t, "")
	shell(t, s.Tree(), `printf '\033[2J\r\tx\n' >"$(printf 'a\033[2J')"`)
	diff := diffOf(t, s, unprotected, true)
	if strings.Contains(diff, "\x1b[2J") || !strings.Contains(diff, "\x1b[32m+\\x1b[2J\\r\tx") {
		t.Fatalf("%q", diff)
	}
}

func TestWhatAPatchCannotHold(t *testing.T) {
	s := staged(t, "echo 1 >f; mkdir .git")
	shell(t, s.Tree(), "chmod 600 f; mkdir empty; touch huge .git/a .git/b")
	must(t, os.Truncate(filepath.Join(s.Tree(), "huge"), maxDiff+1))
	want := "# empty: folder added\n# f: mode 0644 -> 0600\n# huge: not shown: too large\n# .git: 2 changes not shown\n"
	if got := diffOf(t, s, unprotected, false); got != want {
		t.Fatal(got)
	}
}

func TestStat(t *testing.T) {
	s := staged(t, "seq 3 | tee a gone")
	shell(t, s.Tree(), `seq 2 5 >a; rm gone; printf '\0' >bin`)
	shell(t, s.Workspace, "echo 4 >>gone")
	var out strings.Builder
	must(t, WriteStat(&out, changesOf(t, s, unprotected), false))
	if want := "  modified  a     +2 -1\n  added     bin   binary\n  deleted   gone  -4 conflict\n3 changes, +2 -5\n"; out.String() != want {
		t.Fatal(out.String())
	}
}
