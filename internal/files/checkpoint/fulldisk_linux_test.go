package checkpoint

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
)

// TestFullDisk frees one page at a time, so that the disk runs out at each write in turn.
func TestFullDisk(t *testing.T) {
	const inside = "CORDON_TEST_SMALL_DISK"
	if os.Getenv(inside) == "" {
		cmd := exec.Command(os.Args[0], "-test.run=^TestFullDisk$")
		cmd.Env = append(os.Environ(), inside+"=1", "TMPDIR="+t.TempDir())
		cmd.SysProcAttr = &syscall.SysProcAttr{
			Cloneflags: syscall.CLONE_NEWUSER, Unshareflags: syscall.CLONE_NEWNS,
			UidMappings: []syscall.SysProcIDMap{{HostID: os.Geteuid(), Size: 1}},
			GidMappings: []syscall.SysProcIDMap{{HostID: os.Getegid(), Size: 1}},
		}
		if out, err := cmd.CombinedOutput(); cmd.ProcessState == nil {
			t.Skipf("no user namespaces: %v", err)
		} else if err != nil {
			t.Fatalf("%v\n%s", err, out)
		}
		return
	}
	must(t, syscall.Mount("tmpfs", os.TempDir(), "tmpfs", 0, "size=4m"))
	page := os.Getpagesize()
	for free := 0; ; free++ {
		done := false
		passed := t.Run(fmt.Sprint(free), func(t *testing.T) {
			f := newFixture(t)
			f.write("workspace/src/a", strings.Repeat("a", 3*page))
			f.write("tmp/b", strings.Repeat("b", 3*page))
			first := f.picture()
			f.take("first")
			must(t, remove(f.path("workspace/src")))
			f.write("tmp/b", strings.Repeat("c", 2*page))
			second := f.picture()

			var disk syscall.Statfs_t
			must(t, syscall.Statfs(f.base, &disk))
			f.write("filler", strings.Repeat("x", (int(disk.Bavail)-free)*page))
			_, _, _, err := f.Rewind("first")
			if done = err == nil; !done {
				if !errors.Is(err, syscall.ENOSPC) || !strings.Contains(err.Error(), "hint: free") {
					t.Fatal(err)
				}
				f.expect(second)
				must(t, os.Remove(f.path("filler")))
				f.rewind("first")
			}
			f.expect(first)
		})
		if done && free < 8 {
			t.Errorf("a rewind of 8 pages fitted in %d", free)
		}
		if done || !passed {
			return
		}
	}
}
