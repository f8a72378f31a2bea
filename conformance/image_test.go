//go:build unix

package conformance

import (
	"archive/tar"
	"bytes"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/cordon-sandbox/cordon/internal/testbed"
)

// removeBuiltImages removes, when the test ends, what was built for its workspace.
func removeBuiltImages(f *testbed.Fixture) {
	f.Finally(`$ENGINE images --quiet --filter "label=cordon.workspace=$WORKSPACE" | sort -u | xargs -r $ENGINE rmi --force || true`)
}

func TestADockerfileIsBuiltWhenItChanges(t *testing.T) {
	onEngines(t, "docker podman", func(t *testing.T, _ testbed.Target, f *testbed.Fixture) {
		removeBuiltImages(f)
		f.Setenv("CORDON_IMAGE", "")
		f.Host(`cp "$(command -v probe)" probe`)
		// It has no shell, and its entry point and user would both fail.
		const file = "FROM scratch\nCOPY probe /bin/probe\nUSER 7\nENTRYPOINT [\"/absent\"]\nCMD [\"absent\"]\n"
		create := func(name string) testbed.Result {
			return f.Cordon("run", "--dockerfile", "Dockerfile", "--", "probe", "create", name)
		}
		f.Write("Dockerfile", file)
		create("first").Want("ok").WantExit(0, "building")
		create("Dockerfile").WantExit(1, "blocked").WantExit(1, "Dockerfile")
		if r := create("second").Want("ok"); r.Stderr != "" {
			t.Errorf("want no second build\n%s", r)
		}
		f.Bare(fmt.Sprintf("find first second -user %d", f.User().UID)).Want("first\nsecond")

		f.Write("Dockerfile", "FROM scratch\nCOPY absent /\n")
		if r := create("third").WantExit(125, "building", "absent", "hint: mend the Dockerfile"); f.Exists("third") {
			t.Errorf("the old image was used\n%s", r)
		}
	})
}

// The deputy knows the workspace by its path, which such a link changes.
func TestALinkInTheImageCannotUnprotectTheWorkspace(t *testing.T) {
	onEngines(t, "docker", func(t *testing.T, _ testbed.Target, f *testbed.Fixture) {
		f.Workspace = f.Path("../linked/project")
		f.Mkdir(f.Workspace)
		f.Host(fmt.Sprintf(`mkdir -p "$OTHER/tree%s"; ln -s /root "$OTHER/tree%s"`, filepath.Dir(f.Home), filepath.Dir(f.Workspace)))
		f.Setenv("WORKSPACE", f.Workspace)
		removeBuiltImages(f)
		f.Host(`mv "$OTHER/tree" .; printf 'FROM %s\nCOPY tree /\n' "$CORDON_IMAGE" > "$OTHER/Dockerfile"`)
		f.Setenv("CORDON_IMAGE", "")
		wantMountsTier(f, "--dockerfile", "$OTHER/Dockerfile")
	})
}

// registryOf serves, under any name, an image whose one file is the probe.
func registryOf(t *testing.T) http.HandlerFunc {
	program, err := os.ReadFile(filepath.Join(filepath.Dir(testbed.Binary()), "probe"))
	testbed.Check(t, err)
	var layer bytes.Buffer
	archive := tar.NewWriter(&layer)
	testbed.Check(t, archive.WriteHeader(&tar.Header{Name: "probe", Mode: 0o755, Size: int64(len(program))}))
	_, err = archive.Write(program)
	testbed.Check(t, err)
	testbed.Check(t, archive.Close())

	const oci = "application/vnd.oci.image."
	blobs := map[string][]byte{}
	describe := func(kind string, content []byte) string {
		digest := fmt.Sprintf("sha256:%x", sha256.Sum256(content))
		blobs[digest] = content
		return fmt.Sprintf(`{"mediaType": %q, "digest": %q, "size": %d}`, oci+kind, digest, len(content))
	}
	config := fmt.Appendf(nil, `{"os": "linux", "architecture": %q, "author": %q, "rootfs": {"type": "layers", "diff_ids": ["sha256:%x"]}}`,
		runtime.GOARCH, rand.Text(), sha256.Sum256(layer.Bytes()))
	blobs["latest"] = fmt.Appendf(nil, `{"schemaVersion": 2, "config": %s, "layers": [%s]}`,
		describe("config.v1+json", config), describe("layer.v1.tar", layer.Bytes()))
	return func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", oci+"manifest.v1+json")
		_, _ = w.Write(blobs[path.Base(r.URL.Path)])
	}
}

// Only Podman pulls from the test's own loopback: Docker's daemon may have another.
func TestAMissingImageIsPulledAloud(t *testing.T) {
	onEngines(t, "podman", func(t *testing.T, _ testbed.Target, f *testbed.Fixture) {
		registry := "127.0.0.1:" + siteConfig{handler: registryOf(t)}.start(t).port
		f.Write("$OTHER/registries.conf", "[[registry]]\nlocation = '"+registry+"'\ninsecure = true\n")
		f.Setenv("CONTAINERS_REGISTRIES_CONF", f.Path("$OTHER/registries.conf"))
		f.Setenv("CORDON_IMAGE", registry+"/probe")
		f.Finally(`$ENGINE rmi --force "$CORDON_IMAGE"`)
		f.Cordon("run", "--", "/probe", "create", "made").Want("ok").WantExit(0, "pulling "+registry, "Copying blob")
	})
}

func TestADynamicBuildSaysHowToGetAGuest(t *testing.T) {
	testbed.Need(t, testbed.CC)
	onEngines(t, "docker", func(t *testing.T, _ testbed.Target, f *testbed.Fixture) {
		inClone := func(script string) {
			cmd := exec.CommandContext(t.Context(), "sh", "-ec", "umask 022; "+script)
			cmd.Dir = ".."
			if out, err := cmd.CombinedOutput(); err != nil {
				t.Fatalf("%s: %v\n%s", script, err, out)
			}
		}
		dynamic := f.Path("$OTHER/cordon")
		// As dynamic as a plain build, but most packages stay as they were compiled.
		inClone("CGO_ENABLED=1 go build -tags netgo,osusergo -ldflags='-s -linkmode=external' -o " + dynamic + " ./cmd/cordon")
		r := f.Exec(dynamic, "run", "--", "echo", "started").WantExit(125, "static Linux build", "run: ")
		_, fix, _ := strings.Cut(r.Stderr, "run: ")
		inClone(fix)
		f.Exec(dynamic, "run", "--", "echo", "started").Want("started")
	})
}
