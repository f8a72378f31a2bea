//go:build unix

package cache

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
)

// scene fills a host's cache with a real tool from a local registry, then runs
// the tool on the private cache with the registry gone.
type scene struct {
	Set
	t       *testing.T
	project string
	files   map[string][]byte
	// served is files as they were when a tool was last started.
	served   atomic.Pointer[map[string][]byte]
	registry *httptest.Server
}

func newScene(t *testing.T, programs ...string) *scene {
	t.Helper()
	for _, program := range programs {
		if _, err := exec.LookPath(program); err != nil {
			t.Skipf("%s is not installed", program)
		}
	}
	t.Parallel()
	s := &scene{Set: newSet(t, map[string]string{"GOPROXY": "off"}), t: t, project: t.TempDir(), files: map[string][]byte{}}
	s.registry = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		content, ok := (*s.served.Load())[r.URL.Path]
		if !ok {
			http.NotFound(w, r)
			return
		}
		w.Header().Set("Cache-Control", "max-age=3600")
		_, _ = w.Write(content)
	}))
	t.Cleanup(s.registry.Close)
	return s
}

func (s *scene) run(script string, env ...string) string {
	s.t.Helper()
	s.served.Store(new(maps.Clone(s.files)))
	cmd := exec.CommandContext(s.t.Context(), "sh", "-ec", script)
	cmd.Dir = s.project
	cmd.Env = append([]string{"PATH=" + os.Getenv("PATH"), "HOME=" + s.Home, "REGISTRY=" + s.registry.URL}, env...)
	// Version managers must still find their toolchains.
	for variable, folder := range map[string]string{"RUSTUP_HOME": ".rustup", "PYENV_ROOT": ".pyenv"} {
		value, ok := os.LookupEnv(variable)
		if !ok {
			value = filepath.Join(os.Getenv("HOME"), folder)
		}
		cmd.Env = append(cmd.Env, variable+"="+value)
	}
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		s.t.Fatalf("%s: %v\n%s%s", script, err, out, &stderr)
	}
	return strings.TrimSpace(string(out))
}

func (s *scene) wantOffline(script, want string) {
	s.t.Helper()
	s.registry.Close()
	before := snapshot(s.t, s.Home)
	for _, folder := range s.Lazy() {
		must(s.t, s.Seed(folder))
	}
	if got := s.run(script, s.Env()...); !strings.HasSuffix(got, want) {
		s.t.Errorf("printed %q, want %q", got, want)
	}
	if after := snapshot(s.t, s.Home); after != before {
		s.t.Errorf("the host changed from\n%s\nto\n%s", before, after)
	}
}

func tarball(t *testing.T, folder string, files map[string]string) []byte {
	t.Helper()
	var out bytes.Buffer
	compressed := gzip.NewWriter(&out)
	archive := tar.NewWriter(compressed)
	for name, content := range files {
		must(t, archive.WriteHeader(&tar.Header{Name: folder + "/" + name, Mode: 0o644, Size: int64(len(content))}))
		_, err := archive.Write([]byte(content))
		must(t, err)
	}
	must(t, archive.Close())
	must(t, compressed.Close())
	return out.Bytes()
}

func zipped(t *testing.T, files map[string]string) []byte {
	t.Helper()
	var out bytes.Buffer
	archive := zip.NewWriter(&out)
	for name, content := range files {
		w, err := archive.Create(name)
		must(t, err)
		_, err = w.Write([]byte(content))
		must(t, err)
	}
	must(t, archive.Close())
	return out.Bytes()
}

func TestGoOffline(t *testing.T) {
	s := newScene(t, "go")
	s.files["/demo.test/m/@v/v1.0.0.info"] = []byte(`{"Version":"v1.0.0"}`)
	s.files["/demo.test/m/@v/v1.0.0.mod"] = []byte("module demo.test/m\n")
	s.files["/demo.test/m/@v/v1.0.0.zip"] = zipped(t, map[string]string{"demo.test/m@v1.0.0/m.go": "package m\n"})
	write(t, s.project+"/go.mod", "module p\ngo 1.21\nrequire demo.test/m v1.0.0\n")
	// With telemetry on, go starts a child that outlives the test.
	s.run("go telemetry off; go mod download -modcacherw demo.test/m", "GOPROXY="+s.registry.URL, "GOSUMDB=off")
	s.wantOffline("go telemetry off; go build -modcacherw demo.test/m; go list -f '{{.Dir}}' demo.test/m", s.Dir+"/go/pkg/mod/demo.test/m@v1.0.0")
}

func TestNpmOffline(t *testing.T) {
	s := newScene(t, "npm")
	s.files["/demo.tgz"] = tarball(t, "package", map[string]string{"package.json": `{"name":"demo","version":"1.0.0"}`, "index.js": "exports.x=42"})
	s.files["/demo"] = fmt.Appendf(nil, `{"name":"demo","dist-tags":{"latest":"1.0.0"},"versions":{"1.0.0":{"name":"demo","version":"1.0.0","dist":{"tarball":"%s/demo.tgz"}}}}`, s.registry.URL)
	write(t, s.project+"/package.json", "{}")
	const install = "npm install --no-save --no-audit --no-update-notifier --registry $REGISTRY demo"
	s.run(install + "; rm -r node_modules")
	s.wantOffline(install+` --offline; node -p 'require("demo").x'`, "42")
}

func TestCargoOffline(t *testing.T) {
	s := newScene(t, "cargo", "git")
	manifest := func(name string) string {
		return "[package]\nname = '" + name + "'\nversion = '1.0.0'\nedition = '2021'\n"
	}
	crate := tarball(t, "demo-1.0.0", map[string]string{"Cargo.toml": manifest("demo"), "src/lib.rs": "pub const X: u8 = 40;"})
	s.files["/config.json"] = fmt.Appendf(nil, `{"dl":"%s/dl"}`, s.registry.URL)
	s.files["/de/mo/demo"] = fmt.Appendf(nil, `{"name":"demo","vers":"1.0.0","deps":[],"features":{},"cksum":"%x"}`, sha256.Sum256(crate))
	s.files["/dl/demo/1.0.0/download"] = crate
	repo := t.TempDir()
	write(t, repo+"/Cargo.toml", manifest("other"))
	write(t, repo+"/src/lib.rs", "pub const X: u8 = 2;")
	write(t, s.Home+"/.cargo/config.toml", "[source.crates-io]\nreplace-with = 'local'\n[source.local]\nregistry = 'sparse+"+s.registry.URL+"/'\n")
	write(t, s.project+"/Cargo.toml", manifest("p")+"[dependencies]\ndemo = '1'\nother = {git = 'file://"+repo+"'}\n")
	write(t, s.project+"/src/main.rs", `fn main() { print!("{}", demo::X + other::X) }`)
	s.run(`(cd "$REPO"; git init; git add .; git -c user.name=a -c user.email=a@a.test commit -m a); cargo fetch; rm -rf "$REPO/.git"`, "REPO="+repo)
	s.wantOffline("cargo run --offline", "42")
}

func (s *scene) serveWheel() {
	const wheel = "demo-1.0-py3-none-any.whl"
	s.files["/simple/demo/"] = []byte(`<!DOCTYPE html><html><a href="/` + wheel + `">` + wheel + `</a></html>`)
	s.files["/"+wheel] = zipped(s.t, map[string]string{
		"demo.py":                     "X = 42",
		"demo-1.0.dist-info/METADATA": "Metadata-Version: 2.1\nName: demo\nVersion: 1.0\n",
		"demo-1.0.dist-info/WHEEL":    "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
		"demo-1.0.dist-info/RECORD":   "",
	})
}

func TestUvOffline(t *testing.T) {
	s := newScene(t, "uv", "python3")
	s.serveWheel()
	const install = "uv pip install --no-python-downloads --index-url $REGISTRY/simple demo --target "
	s.run(install + "first")
	s.wantOffline(install+"second --offline; echo 0 >>second/demo.py; cat second/demo.py", "X = 420")
}

func TestPipOffline(t *testing.T) {
	s := newScene(t, "pip")
	s.serveWheel()
	const install = "pip install --disable-pip-version-check --retries 0 --no-index --trusted-host 127.0.0.1 $REGISTRY/demo-1.0-py3-none-any.whl --target "
	s.run(install + "first")
	s.wantOffline(install+"second; cat second/demo.py", "X = 42")
}
