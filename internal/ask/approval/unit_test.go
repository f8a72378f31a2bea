//go:build unix

package approval

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/cordon-sandbox/cordon/internal/ask/audit"
	"github.com/cordon-sandbox/cordon/internal/policy"
)

// tree makes empty files, and returns the folder that they are in.
func tree(t *testing.T, files ...string) string {
	root := t.TempDir()
	for _, file := range files {
		path := filepath.Join(root, file)
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, nil, 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return root
}

// newDesk returns a desk that says yes, and the targets that it has asked about.
func newDesk(t *testing.T, home string) (*Desk, *[]string) {
	var asked []string
	d := &Desk{Record: func(...audit.Record) error { return nil }}
	d.Answerer.Ask = func(_ context.Context, q Question) (Answer, error) {
		asked = append(asked, strings.TrimPrefix(q.Target, home+"/"))
		return Once, nil
	}
	d.Open(t.Context(), &policy.Policy{
		Home: home, Workspace: home + "/work", Rules: []policy.Rule{{Path: "/"}}, Secrets: []string{home + "/.ssh"},
	}, policy.NoRepositories{})
	return d, &asked
}

func TestUnits(t *testing.T) {
	home := tree(t, "go.mod", "app/go.mod", "app/sub/package.json", "notes/todo")
	for written, want := range map[string]string{
		"notes/todo":                              "notes/todo",
		"notes/todo.lock notes/todo":              "notes/todo",
		"app/a/b app/c":                           "app",
		"app/sub/a":                               "app/sub",
		"app/node_modules/a/node_modules/b/c":     "app/node_modules",
		".cache/tool/a/b":                         ".cache/tool",
		"app/a app/.envrc":                        "app app/.envrc",
		"notes/a notes/b notes/c notes/d notes/e": "notes/a notes/b notes/c notes",
		"a b c d":                                 "a b c d",
		"needed/a/b":                              "needed",
		".ssh/key .":                              "",
	} {
		d, asked := newDesk(t, home)
		d.Require = []string{home + "/needed"}
		for name := range strings.FieldsSeq(written) {
			d.Blocked(blockedWrite(policy.Target{Path: filepath.Join(home, name)}, "test"))
		}
		if !slices.Equal(*asked, strings.Fields(want)) {
			t.Errorf("%s: asked about %q, want %s", written, *asked, want)
		}
	}
}

func TestMalformedPathsAreNotAskedAbout(t *testing.T) {
	home := tree(t)
	for _, path := range []string{"", "relative", home + "/a/../.ssh/key", home + "/a\x00b"} {
		d, asked := newDesk(t, home)
		if reply := d.Blocked(blockedWrite(policy.Target{Path: path}, "test")); len(reply.Grants)+len(*asked) > 0 {
			t.Errorf("%q: got %+v after %q", path, reply, *asked)
		}
	}
}

func TestAYesThatCannotBeRecordedIsANo(t *testing.T) {
	for _, lost := range []audit.Kind{audit.KindQuestion, audit.KindAnswer} {
		d, _ := newDesk(t, tree(t))
		d.Record = func(records ...audit.Record) error {
			if records[0].Kind == lost {
				return os.ErrPermission
			}
			return nil
		}
		if d.Confirm(Question{Op: OpTool, Target: "make"}) {
			t.Errorf("a yes held without its %s record", lost)
		}
	}
}

func TestSavedVia(t *testing.T) {
	root := tree(t, "a.txt", "main", "folder/f")
	for name, want := range map[string]string{
		"a.txt.lock": "a.txt", "a.txt.tmp.1": "a.txt", "a.txt~": "a.txt", ".a.txt.swp": "a.txt", ".a.txt.Xk3v9Q": "a.txt", "new.lock": "new",
		"Cargo.lock": "", "main.go": "", "main.backup": "", "absent.123456": "", "~": "",
		"folder~": "", "folder.tmp": "", "..~": "",
	} {
		if got := strings.TrimPrefix(savedVia(root+"/"+name), root+"/"); got != want {
			t.Errorf("%s: got %q, want %q", name, got, want)
		}
	}
}
