//go:build unix

package hidescan

import (
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/cordon-sandbox/cordon/internal/proto/wire"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func create(t *testing.T, root string, names ...string) {
	t.Helper()
	for _, name := range names {
		path := filepath.Join(root, name)
		must(t, os.MkdirAll(filepath.Dir(path), 0o700))
		must(t, os.WriteFile(path, nil, 0o600))
	}
}

func judgeKeys(path string, isFolder bool) Verdict {
	switch {
	case strings.HasSuffix(path, ".pem"):
		return Match
	case isFolder && filepath.Base(path) != "skipped":
		return Enter
	}
	return Pass
}

func wantMatches(t *testing.T, root, memoFile string, want ...string) {
	t.Helper()
	var got []string
	for _, match := range Scan(root, memoFile, judgeKeys).Matches {
		got = append(got, strings.TrimPrefix(match, root+"/"))
	}
	if slices.Sort(got); !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestScanFollowsVerdictsButNotLinks(t *testing.T) {
	root := t.TempDir()
	create(t, root, "a.pem", "b/c/ключ.pem", "b/plain", "d.pem/inner.pem", "skipped/e.pem")
	must(t, os.Symlink(".", root+"/loop"))
	wantMatches(t, root, t.TempDir()+"/memo", "a.pem", "b/c/ключ.pem", "d.pem")
}

func TestMemoIsUsedOnlyWhileItHolds(t *testing.T) {
	root := t.TempDir()
	create(t, root, "real.pem")
	// A memo that disagrees with the disk shows which of them was believed.
	remember := func(version int, changed int64) []byte {
		encoded, err := wire.Encode(memo{version, []folder{{Path: root, Changed: changed, Matches: []string{"remembered.pem"}}}})
		must(t, err)
		return encoded
	}
	now := changeTime(root)
	for name, c := range map[string]struct {
		content []byte
		want    string
	}{
		"unchanged":     {remember(memoVersion, now), "remembered.pem"},
		"changed":       {remember(memoVersion, now-1), "real.pem"},
		"unsettled":     {remember(memoVersion, 0), "real.pem"},
		"other version": {remember(memoVersion+1, now), "real.pem"},
		"cut short":     {remember(memoVersion, now)[:20], "real.pem"},
	} {
		t.Run(name, func(t *testing.T) {
			memoFile := t.TempDir() + "/memo"
			must(t, os.WriteFile(memoFile, c.content, 0o600))
			wantMatches(t, root, memoFile, c.want)
		})
	}
}

func TestChangesAfterASavedScanAreSeen(t *testing.T) {
	root, memoFile := t.TempDir(), t.TempDir()+"/scans/memo"
	const folders = 100
	for i := range folders {
		create(t, root, strconv.Itoa(i)+"/plain")
	}
	create(t, root, "1/old.pem")
	wantMatches(t, root, memoFile, "1/old.pem")
	if saved := len(load(memoFile)); saved != folders+1 {
		t.Fatalf("%d folders were saved, want %d", saved, folders+1)
	}
	must(t, os.Remove(root+"/1/old.pem"))
	create(t, root, "2/new/new.pem")
	wantMatches(t, root, memoFile, "2/new/new.pem")
}

func TestUnreadableFoldersAreReported(t *testing.T) {
	if os.Geteuid() == 0 {
		// Root can read every folder.
		const nobody = 65534
		must(t, syscall.Seteuid(nobody))
		t.Cleanup(func() { must(t, syscall.Seteuid(0)) })
	}
	root := t.TempDir()
	must(t, os.Mkdir(root+"/shut", 0))
	if got := Scan(root, t.TempDir()+"/memo", judgeKeys).Unreadable; !slices.Equal(got, []string{root + "/shut"}) {
		t.Errorf("got %q", got)
	}
}
