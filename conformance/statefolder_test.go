//go:build unix

package conformance

import (
	"os"
	"testing"

	"github.com/cordon-sandbox/cordon/internal/testbed"
)

func TestAStateFolderThatOthersCanWriteIsRefused(t *testing.T) {
	type row struct{ opening, folder string }
	const state, cache = "~/.local/state/cordon", "~/.cache/cordon"
	ordinaryCases(t, map[string]row{
		"by all":       {"chmod 777 " + state, state},
		"by the group": {"chmod 770 " + state, state},
		"inside":       {"chmod 755 " + state + "; chmod 777 " + state + "/audit", state},
		"the caches":   {"chmod 777 " + cache, cache},
	}, func(t *testing.T, f *testbed.Fixture, c row) {
		f.Run("true").WantExit(0)
		f.Host(c.opening)
		if r := f.Run("touch ran").WantExit(125, "other users can write", "chmod 700 "+c.folder); f.Exists("ran") {
			t.Errorf("the command ran\n%s", r)
		}
		f.Host("chmod 700 " + c.folder)
		f.Run("echo ran").Want("ran")
	})
}

func TestAnEmptyStateFolderIsClosedToOthers(t *testing.T) {
	testbed.EachOrdinary(t, func(t *testing.T, target testbed.Target) {
		f := target.New(t)
		f.Host("mkdir -p ~/.local/state/cordon; chmod 777 ~/.local/state/cordon")
		f.Run("echo ran").Want("ran")
		f.Host("ls -ld ~/.local/state/cordon | grep ^drwx------")
	})
}

func TestAnotherUsersStateFolderIsRefused(t *testing.T) {
	testbed.EachRoot(t, func(t *testing.T, target testbed.Target) {
		f := target.New(t)
		f.Run("true").WantExit(0)
		testbed.Check(t, os.Chown(f.Path("$HOME/.local/state/cordon"), 1, 1))
		if r := f.Run("touch ran").WantExit(125, "belongs to another user", "sudo -H"); f.Exists("ran") {
			t.Errorf("the command ran\n%s", r)
		}
	})
}

func TestExecChecksTheStateFolder(t *testing.T) {
	testbed.EachOrdinary(t, func(t *testing.T, target testbed.Target) {
		f := target.New(t)
		f.Finally("chmod 700 ~/.local/state/cordon; cordon rm -f k")
		f.Run("true", "--keep", "--name", "k").WantExit(0)
		f.Cordon("exec", "k", "--", "echo", "ran").Want("ran")
		f.Host("chmod 777 ~/.local/state/cordon")
		if r := f.Cordon("exec", "k", "--", "touch", "ran").WantExit(125, "other users can write"); f.Exists("ran") {
			t.Errorf("the command ran\n%s", r)
		}
	})
}
