//go:build linux

package release

import (
	"flag"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/cordon-sandbox/cordon/internal/testbed"
)

var (
	write  = flag.String("write", "", "write the listings into this `folder` instead of checking them")
	source = flag.String("source", "..", "the `folder` of the module whose API is listed")
)

func TestMain(m *testing.M) { os.Exit(testbed.Main(m)) }

// eachRelease gives test each release's folder.
func eachRelease(t *testing.T, test func(t *testing.T, folder string)) {
	entries, err := os.ReadDir("testdata")
	testbed.Check(t, err)
	if len(entries) == 0 {
		t.Fatal("testdata has no release")
	}
	for _, entry := range entries {
		t.Run(entry.Name(), func(t *testing.T) { test(t, filepath.Join("testdata", entry.Name())) })
	}
}

func read(t *testing.T, folder, name string) string {
	t.Helper()
	content, err := os.ReadFile(filepath.Join(folder, name))
	testbed.Check(t, err)
	return string(content)
}

// wantListed requires that today's listing has each line of each release's. Additions are fine.
func wantListed(t *testing.T, name string, today func(released []string) []string) {
	if *write != "" {
		lines := slices.Compact(slices.Sorted(slices.Values(today(nil))))
		testbed.Check(t, os.WriteFile(filepath.Join(*write, name), []byte(strings.Join(lines, "\n")+"\n"), 0o644))
		return
	}
	eachRelease(t, func(t *testing.T, folder string) {
		released := strings.Split(strings.TrimSpace(read(t, folder, name)), "\n")
		lines := today(released)
		for _, line := range released {
			// What follows "only" is a shortcoming, which a later version may lose.
			better, _, _ := strings.Cut(line, " // only ")
			if !slices.Contains(lines, line) && !slices.Contains(lines, better) {
				t.Errorf("this was released, and no longer holds: %s", line)
			}
		}
	})
}
