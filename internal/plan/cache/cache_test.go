//go:build unix

package cache

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newSet(t *testing.T, env map[string]string) Set {
	t.Helper()
	dir := t.TempDir()
	s := Set{Dir: dir + "/private", Home: dir + "/home", Getenv: func(name string) string { return env[name] }}
	must(t, os.Mkdir(s.Home, 0o700))
	return s
}

func write(t *testing.T, path, content string) {
	t.Helper()
	must(t, os.MkdirAll(filepath.Dir(path), 0o700))
	must(t, os.WriteFile(path, []byte(content), 0o600))
}

func wantFile(t *testing.T, path, want string) {
	t.Helper()
	if got, err := os.ReadFile(path); err != nil || string(got) != want {
		t.Errorf("%s = %q, %v; want %q", path, got, err, want)
	}
}

func wantAbsent(t *testing.T, path string) {
	t.Helper()
	if _, err := os.Lstat(path); err == nil {
		t.Errorf("%s exists", path)
	}
}

// snapshot describes a tree closely enough to show any write or new hard link.
func snapshot(t *testing.T, dir string) string {
	t.Helper()
	var out []byte
	must(t, filepath.Walk(dir, func(path string, info fs.FileInfo, err error) error {
		if err != nil {
			return err
		}
		if stat, ok := info.Sys().(*syscall.Stat_t); ok {
			out = fmt.Appendln(out, path, info.Mode(), info.Size(), info.ModTime(), stat.Nlink)
		}
		return nil
	}))
	return string(out)
}

func TestEnv(t *testing.T) {
	env := map[string]string{}
	s := newSet(t, env)
	want := func(pairs ...string) {
		t.Helper()
		for _, pair := range pairs {
			if !slices.Contains(s.Env(), pair) {
				t.Errorf("no %s in %q", pair, s.Env())
			}
		}
	}
	want("CARGO_HOME="+s.Dir+"/cargo", "PLAYWRIGHT_BROWSERS_PATH="+s.Dir+"/downloads/playwright_browsers_path")
	if dirs := s.HostDirs(); len(dirs) != 0 {
		t.Errorf("HostDirs() = %q in an empty home", dirs)
	}

	env["GOPATH"], env["GOENV"], env["PATH"] = s.Home+"/a, b:/other", s.Home+"/goenv", s.Home+"/sdk/bin"
	for _, file := range []string{"a, b/pkg/mod/cache/download/x", "sdk/bin/go", ".cache/puppeteer/x", ".cargo/registry/x", ".cargo/credentials.toml"} {
		write(t, s.Home+"/"+file, "")
	}
	local := "GOPROXY=file://" + s.Home + "/a%2C%20b/pkg/mod/cache/download,"
	want(local+defaultGoProxy, "PUPPETEER_CACHE_DIR="+s.Home+"/.cache/puppeteer")
	write(t, s.Home+"/sdk/go.env", "GOPROXY=direct\n")
	want(local + "direct")
	write(t, s.Home+"/goenv", "GOPROXY=https://u:dummy@p.test\r\n")
	want(local + "https://p.test")
	env["GOPROXY"] = "off"
	want(local + "off")

	wantDirs := []string{s.Home + "/a, b/pkg/mod/cache/download", s.Home + "/.cargo/registry", s.Home + "/.cache/puppeteer"}
	if dirs := s.HostDirs(); !slices.Equal(dirs, wantDirs) {
		t.Errorf("HostDirs() = %q, want %q", dirs, wantDirs)
	}
	wantAbsent(t, s.Dir)
}

func TestSeedFollowsTheHostAndKeepsPrivateWork(t *testing.T) {
	s := newSet(t, nil)
	host, private := s.Home+"/.npm/_cacache/", s.Dir+"/npm/_cacache/"
	for _, name := range []string{"content-v2/a/gone", "content-v2/b/kept", "index-v5/gone", "index-v5/ours", "index-v5/theirs", "tmp/x"} {
		write(t, host+name, "old")
	}
	must(t, s.Seed(s.Dir+"/npm"))
	wantFile(t, private+"content-v2/a/gone", "old")
	wantAbsent(t, private+"tmp")

	write(t, private+"index-v5/theirs", "sandbox")
	write(t, private+tempPrefix+"1-0", "left by a killed run")
	wantFile(t, host+"index-v5/theirs", "old")
	write(t, host+"index-v5/ours", "newer")
	write(t, host+"index-v5/theirs", "newer")
	must(t, os.RemoveAll(host+"content-v2/a"))
	must(t, os.Remove(host+"index-v5/gone"))
	must(t, s.Seed(s.Dir+"/npm"))
	wantFile(t, private+"index-v5/ours", "newer")
	wantFile(t, private+"index-v5/theirs", "sandbox")
	wantFile(t, private+"content-v2/b/kept", "old")
	wantAbsent(t, private+"content-v2/a")
	wantAbsent(t, private+"index-v5/gone")
	wantAbsent(t, private+tempPrefix+"1-0")

	if s.Seed(s.Home) == nil {
		t.Error("seeded a folder that is not lazy")
	}
}

func TestSeedSkipsAnUnchangedHost(t *testing.T) {
	s := newSet(t, nil)
	const crate = "/registry/cache/r/a.crate"
	write(t, s.Home+"/.cargo"+crate, "a")
	age := func(d time.Duration) {
		must(t, os.Chtimes(s.Home+"/.cargo/registry/cache/r", time.Time{}, time.Now().Add(-d)))
		must(t, s.Seed(s.Dir+"/cargo"))
	}
	age(time.Hour)
	must(t, os.Remove(s.Dir+"/cargo"+crate))
	must(t, s.Seed(s.Dir+"/cargo"))
	wantAbsent(t, s.Dir+"/cargo"+crate)
	age(time.Minute)
	wantFile(t, s.Dir+"/cargo"+crate, "a")
}

func TestConcurrentSeeds(t *testing.T) {
	s := newSet(t, nil)
	for i := range 100 {
		write(t, fmt.Sprintf("%s/.npm/_cacache/index-v5/%d/%d", s.Home, i%10, i), fmt.Sprint(i))
	}
	var group sync.WaitGroup
	for range 4 {
		group.Go(func() {
			if err := s.Seed(s.Dir + "/npm"); err != nil {
				t.Error(err)
			}
		})
	}
	group.Wait()
	for i := range 100 {
		wantFile(t, fmt.Sprintf("%s/npm/_cacache/index-v5/%d/%d", s.Dir, i%10, i), fmt.Sprint(i))
	}
}

func TestPlantedEntriesLeadNowhere(t *testing.T) {
	for _, planted := range []string{"cargo", "cargo/config.toml", "cargo/registry", "cargo/registry/index/r/config.json", "cargo/git/db/r/objects/info"} {
		for _, fifo := range []bool{false, true} {
			s := newSet(t, nil)
			for _, name := range []string{"config.toml", "registry/index/r/config.json", "git/db/r/objects/x"} {
				write(t, s.Home+"/.cargo/"+name, "")
			}
			path := filepath.Join(s.Dir, planted)
			must(t, os.MkdirAll(filepath.Dir(path), 0o700))
			if fifo {
				must(t, syscall.Mkfifo(path, 0o600))
			} else {
				must(t, os.Symlink(s.Home, path))
			}
			before := snapshot(t, s.Home)
			_, _ = s.Prepare(), s.Seed(s.Dir+"/cargo") // refusing is fine
			if snapshot(t, s.Home) != before {
				t.Errorf("%s led to the host", planted)
			}
		}
	}
}

func TestPrepare(t *testing.T) {
	s := newSet(t, nil)
	must(t, s.Prepare())
	wantAbsent(t, s.Dir)

	host, private := s.Home+"/.cargo/config.toml", s.Dir+"/cargo/config.toml"
	write(t, host, "[registry]\ntoken = 'dummy'\ndefault = 'a'\n")
	must(t, os.Chtimes(host, time.Time{}, time.Now().Add(-time.Hour)))
	write(t, s.Home+"/.cache/node/corepack/v1/pnpm/9.0.0/bin", "pnpm")
	must(t, s.Prepare())
	wantFile(t, private, "[registry]\ndefault = \"a\"\n")
	wantFile(t, s.Dir+"/corepack/v1/pnpm/9.0.0/bin", "pnpm")

	write(t, host, "[net]\n")
	must(t, s.Seed(s.Dir+"/cargo"))
	wantFile(t, private, "[net]\n")
	must(t, os.Remove(host))
	must(t, s.Prepare())
	wantAbsent(t, private)

	write(t, private, "# mine")
	write(t, host, strings.Repeat("\n", 3))
	must(t, s.Prepare())
	wantFile(t, private, "# mine")
}
