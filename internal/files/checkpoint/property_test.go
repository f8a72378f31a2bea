//go:build unix

package checkpoint

import (
	"flag"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"syscall"
	"testing"
	"time"

	"pgregory.net/rapid"
)

// check runs a property from a fixed seed, unless the command line says otherwise.
func check(t *testing.T, runs int, property func(*rapid.T)) {
	for name, value := range map[string]string{"rapid.seed": "1", "rapid.checks": strconv.Itoa(runs)} {
		if f := flag.Lookup(name); f.Value.String() == f.DefValue {
			must(t, f.Value.Set(value))
			t.Cleanup(func() { must(t, f.Value.Set(f.DefValue)) })
		}
	}
	rapid.Check(t, property)
}

// edit makes random changes, with modes that include always. Those that are refused do not matter.
func (f *fixture) edit(t *rapid.T, always fs.FileMode) {
	names := rapid.SampledFrom([]string{"a", "b", "a.b", ".git", "new\nline", "\xff"})
	modes := rapid.SampledFrom([]fs.FileMode{0, 0o100, 0o400, 0o555, 0o644, 0o755, 0o777 | fs.ModeSticky})
	pick := func() string {
		path := f.path(rapid.SampledFrom([]string{"workspace", "workspace", "tmp"}).Draw(t, "root"))
		for _, name := range rapid.SliceOfN(names, 1, 3).Draw(t, "path") {
			if info, err := os.Lstat(path); err != nil {
				_ = os.Mkdir(path, 0o755)
			} else if !info.IsDir() {
				break
			}
			path += "/" + name
		}
		return path
	}
	for range rapid.IntRange(3, 15).Draw(t, "edits") {
		path := pick()
		info, err := os.Lstat(path)
		link := err == nil && info.Mode()&fs.ModeSymlink != 0
		switch action := rapid.SampledFrom([]string{"write", "chmod", "link", "folder", "rename", "remove", "sneak", "hard link"}).Draw(t, "action"); {
		case action == "remove" || link:
			_ = remove(path)
		case action == "write":
			if err == nil && info.IsDir() {
				_ = remove(path)
			}
			_ = os.WriteFile(path, rapid.SliceOfN(rapid.Byte(), 0, 8).Draw(t, "content"), 0o644)
		case action == "sneak" && err == nil: // the same size and mtime
			_ = os.WriteFile(path, rapid.SliceOfN(rapid.Byte(), int(info.Size()%9), int(info.Size()%9)).Draw(t, "content"), 0o644)
			_ = os.Chtimes(path, info.ModTime(), info.ModTime())
		case action == "chmod":
			_ = os.Chmod(path, modes.Draw(t, "mode")|always)
		case action == "link":
			_ = remove(path)
			_ = os.Symlink(rapid.SampledFrom([]string{f.outside, f.outside + "/a", "../outside", "nowhere"}).Draw(t, "target"), path)
		case action == "folder":
			_ = remove(path)
			_ = os.Mkdir(path, 0o755)
		case action == "rename":
			_ = os.Rename(path, pick())
		case action == "hard link":
			_ = os.Link(path, pick())
		}
	}
}

func TestRewindRestoresRandomEdits(t *testing.T) {
	check(t, 40, func(t *rapid.T) {
		f := newFixture(t)
		saved := map[string]picture{}
		for range 5 {
			f.edit(t, 0)
			if rapid.IntRange(0, 3).Draw(t, "age") == 0 {
				time.Sleep(30 * time.Millisecond) // so that the next scan trusts timestamps
			}
			now := f.picture()
			if len(saved) == 0 || rapid.Bool().Draw(t, "take") {
				saved[f.take("").Label] = now
				f.expect(now)
				continue
			}
			label := rapid.SampledFrom(slices.Sorted(maps.Keys(saved))).Draw(t, "label")
			_, previewed, err := f.Preview(label)
			must(t, err)
			f.expect(now)
			_, undo, changes, err := f.Rewind(label)
			must(t, err)
			f.expect(saved[label])
			saved[undo.Label] = now
			if !slices.EqualFunc(previewed, changes, func(a, b RootChange) bool { return a.Root == b.Root && a.Path == b.Path }) {
				t.Fatalf("previewed %v, but changed %v", previewed, changes)
			}
		}
	})
}

// TestMain lets the test binary be the process that gets killed.
func TestMain(m *testing.M) {
	if len(os.Args) != 6 || os.Args[1] != "die-during" {
		os.Exit(m.Run())
	}
	s := setAt(os.Args[3])
	calls, _ := strconv.Atoi(os.Args[4])
	delay, _ := time.ParseDuration(os.Args[5])
	s.Progress = func(int, int) {
		kill := func() { _ = syscall.Kill(os.Getpid(), syscall.SIGKILL) }
		if calls--; calls == 0 && delay == 0 {
			kill()
		} else if calls == 0 {
			time.AfterFunc(delay, kill)
		}
	}
	var err error
	switch os.Args[2] {
	case "take":
		_, err = s.Take("risky")
	case "rewind":
		_, _, _, err = s.Rewind("first")
	case "recover":
		s.Progress(0, 0)
		_, err = s.Recover()
	}
	if err != nil {
		fmt.Println(err)
	}
}

func (f *fixture) dieDuring(t *rapid.T, action string, calls int) {
	delay := time.Duration(rapid.SampledFrom([]int{0, 50, 200, 500, 1000, 2000, 4000}).Draw(t, "delay")) * time.Microsecond
	cmd := exec.Command(os.Args[0], "die-during", action, f.base, strconv.Itoa(calls), delay.String())
	cmd.Env = append(os.Environ(), "GORACE=atexit_sleep_ms=0", "GOCOVERDIR="+f.base)
	if out, err := cmd.CombinedOutput(); len(out) > 0 || cmd.ProcessState == nil {
		t.Fatalf("%s: %v: %s", action, err, out)
	}
}

func TestKillLosesNothing(t *testing.T) {
	outcomes := map[string]int{}
	check(t, 60, func(t *rapid.T) {
		f := newFixture(t)
		f.edit(t, 0o500)
		first := f.picture()
		f.take("first")
		f.edit(t, 0o500)
		f.write("tmp/fresh", "so that there is always something to do")
		second := f.picture()
		_, changes, err := f.Preview("first")
		must(t, err)

		action, calls := "take", 1
		if rapid.IntRange(0, 3).Draw(t, "action") != 3 {
			action, calls = "rewind", 1+(2*len(changes)+2)*rapid.SampledFrom([]int{8, 10, 6, 9, 7, 4, 2, 0}).Draw(t, "tenths")/10
		}
		f.dieDuring(t, action, calls)
		if rapid.Bool().Draw(t, "again") {
			f.dieDuring(t, "recover", 1)
		}
		message, err := f.Recover()
		must(t, err)
		outcomes[message]++
		switch {
		case message == "finished the rewind to first, which was interrupted":
			f.expect(first)
		case message != "" || action == "take" || !maps.Equal(f.picture(), first):
			f.expect(second)
		}
		if again, err := f.Recover(); again != "" || err != nil {
			t.Fatalf("a second recovery gave %q, %v", again, err)
		}
		list, err := f.List()
		must(t, err)
		if len(list) == 1 && !maps.Equal(f.picture(), second) {
			t.Fatal("the files changed, and no checkpoint can undo that")
		}
		for _, c := range list[1:] {
			f.rewind(c.Label)
			f.expect(second)
		}
		f.rewind("first")
		f.expect(first)
	})
	t.Log(outcomes)
	if outcomes["undid the rewind to first, which was interrupted"] == 0 && flag.Lookup("rapid.seed").Value.String() == "1" {
		t.Error("no kill landed inside a rewind")
	}
}

// Root ignores modes, so it cannot show that read-only and unreadable paths are handled.
func TestAsOrdinaryUser(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Skip("the other tests already run as an ordinary user")
	}
	const nobody = 65534
	dir := newFixture(t).base
	program, err := os.ReadFile(os.Args[0])
	must(t, err)
	must(t, os.WriteFile(filepath.Join(dir, "test"), program, 0o755))
	must(t, os.Chown(dir, nobody, nobody))
	cmd := exec.Command(filepath.Join(dir, "test"), "-test.skip=FullDisk")
	cmd.Dir, cmd.Env = dir, []string{"TMPDIR=" + dir}
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
}
