//go:build unix

package guess

import (
	"fmt"
	"slices"
	"strings"
	"syscall"
	"testing"
)

type sample struct {
	output string
	want   []string
}

func says(output string, want ...string) sample { return sample{output, want} }

func samples() []sample {
	const ro = ": Read-only file system"
	return []sample{
		// What the tools print on a read-only mount, with the folder renamed.
		says(`touch: cannot touch '/ro/a b'`+ro, "/ro/a b"),
		says(`touch: cannot touch "it's"`+ro, "it's"),
		says(`touch: cannot touch 'a'$'\n''b'`+ro, "a\nb"),
		says(`touch: cannot touch ''$'\303\251'`+ro, "é"),
		says(`mkdir: cannot create directory 'it\'s'`+ro, "it's"),
		says(`mkdir: cannot create directory ‘/ro/x y’`+ro, "/ro/x y"),
		says(`mv: cannot move 'old' to 'new'`+ro, "new", "old"),
		says(`tee: t`+ro, "t"),
		says(`sed: couldn't open temporary file ./sedfLOphW`+ro, "./sedfLOphW"),
		says(`tar: x.tar: Cannot open`+ro, "x.tar"),
		says(`dash: 1: cannot create a b`+ro, "a b"),
		says(`bash: line 1: /ro/a b`+ro, "/ro/a b"),
		says(`fatal: Unable to create '/ro/repo/.git/index.lock'`+ro, "/ro/repo/.git/index.lock"),
		says(`fatal: cannot mkdir n w`+ro, "n w"),
		says(`error: could not lock config file .git/config`+ro, ".git/config"),
		says(`OSError: [Errno 30] Read-only file system: 'old' -> 'new'`, "new", "old"),
		says("Error: EROFS: read-only file system, open '/ro/a b'\n  errno: -30,\n  code: 'EROFS',", "/ro/a b"),
		says(`open /ro/a b: read-only file system`, "/ro/a b"),
		says(`2026/12/25 14:54:15 mkdir rel: read-only file system`, "rel"),
		says(`rename old new: read-only file system`, "new", "old"),
		says(`panic: remove old file: read-only file system`, "old file"),
		says("called `Result::unwrap()` on an `Err` value: Os { code: 30, kind: ReadOnlyFilesystem, message: \"Read-only file system\" }"),
		says(`error: couldn't create a temp dir: Read-only file system (os error 30) at path "/ro/rmeta"`, "/ro/rmeta"),
		says("  failed to create directory `/ro/cn`\n\nCaused by:\n  Read-only file system (os error 30)", "/ro/cn"),
		says(`java.io.FileNotFoundException: /ro/a b (Read-only file system)`, "/ro/a b"),
		says(`java.nio.file.FileSystemException: old -> new`+ro, "new", "old"),

		// Variations on those.
		says(`java.nio.file.AccessDeniedException: /a b`, "/a b"),
		says(`me@example.com: Permission denied (publickey).`),
		says(`rm: cannot remove '.env': Device or resource busy`, ".env"),
		says(`eperm at /a/b`, "/a/b"),
		says("\x1b[1;31merror\x1b(B\x1b[m: \x1b]8;;file:///a\x1b\\/a\x1b]8;;\a: OPERATION NOT PERMITTED\r\n", "/a"),
		says("x: a"+ro+"\nx: b"+ro+"\nx: c: Permission denied\nx: b"+ro, "b", "a", "c"),
	}
}

func TestCandidates(t *testing.T) {
	for _, s := range samples() {
		if likely, got := Denial(1, s.output); !likely || !slices.Equal(got, s.want) {
			t.Errorf("%q: got %v, %q, want %q", s.output, likely, got, s.want)
		}
	}
}

func TestStatus(t *testing.T) {
	const denied = "sh: 1: ./x: Permission denied"
	for _, c := range []struct {
		status int
		output string
		want   bool
	}{
		{0, denied, false}, {124, denied, false}, {130, denied, false}, {143, denied, false},
		{126, denied, true}, {126, "x: Is a directory", false}, {127, "x: not found", false},
		{128 + int(syscall.SIGSYS), "", true}, {1, "FAIL TestFilePermissions, zerofs", false},
	} {
		if got, _ := Denial(c.status, c.output); got != c.want {
			t.Errorf("%d, %q: got %v", c.status, c.output, got)
		}
	}
}

func TestKeepsTheLatestCandidates(t *testing.T) {
	var output strings.Builder
	for i := range 40 {
		fmt.Fprintf(&output, "open /%d: permission denied\n", i)
	}
	if _, got := Denial(1, output.String()); len(got) != 16 || got[0] != "/39" {
		t.Errorf("got %q", got)
	}
}

func FuzzDenial(f *testing.F) {
	for _, s := range samples() {
		f.Add(s.output)
	}
	f.Fuzz(func(t *testing.T, output string) {
		likely, got := Denial(1, output)
		if !likely && got != nil || len(got) > maxCandidates {
			t.Errorf("got %v, %q", likely, got)
		}
		for i, p := range got {
			if p == "" || strings.Contains(p, "\x00") || slices.Index(got, p) != i {
				t.Errorf("bad candidate %q in %q", p, got)
			}
		}
		if _, got := Denial(1, output+"\nopen /a: read-only file system"); len(got) == 0 || got[0] != "/a" {
			t.Errorf("earlier output hid the last complaint: %q", got)
		}
	})
}
