//go:build unix

package conformance

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"crypto/sha512"
	"encoding/base64"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/cordon-sandbox/cordon/internal/testbed"
)

// A tree holds the content of files by name.
type tree map[string]string

// serveRegistry serves these packages on loopback, to Go, npm, pip, uv and
// cargo alike. Each is version 1.0.0, and exports its own name.
func serveRegistry(t *testing.T, names ...string) *httptest.Server {
	files := tree{}
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		content, found := files[r.URL.Path]
		if !found {
			http.NotFound(w, r)
			return
		}
		w.Header().Set("Cache-Control", "max-age=86400")
		fmt.Fprint(w, content)
	}))
	url := "http://" + server.Listener.Addr().String()
	for _, name := range names {
		publishGo(t, files, name)
		publishNPM(t, files, url, name)
		publishWheel(t, files, name)
		publishCrate(t, files, url, name)
	}
	server.Start()
	t.Cleanup(server.Close)
	return server
}

func publishGo(t *testing.T, files tree, name string) {
	module := "example.test/" + name
	at, goMod := "/go/"+module+"/@v/", "module "+module+"\n"
	files[at+"list"] = "v1.0.0\n"
	files[at+"v1.0.0.info"] = `{"Version": "v1.0.0"}`
	files[at+"v1.0.0.mod"] = goMod
	files[at+"v1.0.0.zip"] = zipped(t, tree{
		module + "@v1.0.0/go.mod":  goMod,
		module + "@v1.0.0/name.go": fmt.Sprintf("package %s\nconst Name = %[1]q\n", name),
	})
}

func publishNPM(t *testing.T, files tree, url, name string) {
	tarball := tarred(t, tree{
		"package/package.json": fmt.Sprintf(`{"name": %q, "version": "1.0.0"}`, name),
		"package/index.js":     fmt.Sprintf("module.exports = %q", name),
		// Published packages do carry these.
		"package/.env":               "",
		"package/.vscode/tasks.json": "{}",
	})
	sum := sha512.Sum512([]byte(tarball))
	files["/npm/"+name+".tgz"] = tarball
	files["/npm/"+name] = fmt.Sprintf(`{"name": %q, "dist-tags": {"latest": "1.0.0"}, "versions": {"1.0.0":
		{"name": %[1]q, "version": "1.0.0", "dist": {"tarball": "%s/npm/%[1]s.tgz", "integrity": "sha512-%[3]s"}}}}`,
		name, url, base64.StdEncoding.EncodeToString(sum[:]))
}

func publishWheel(t *testing.T, files tree, name string) {
	wheel, info := name+"-1.0.0-py3-none-any.whl", name+"-1.0.0.dist-info/"
	files["/python/"+name+"/"] = fmt.Sprintf(`<html><a href="../%s">%[1]s</a></html>`, wheel)
	files["/python/"+wheel] = zipped(t, tree{
		name + ".py":      fmt.Sprintf("NAME = %q\n", name),
		info + "METADATA": "Metadata-Version: 2.1\nName: " + name + "\nVersion: 1.0.0\n",
		info + "WHEEL":    "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
		info + "RECORD":   strings.Join([]string{name + ".py", info + "METADATA", info + "WHEEL", info + "RECORD", ""}, ",,\n"),
	})
}

func publishCrate(t *testing.T, files tree, url, name string) {
	crate := tarred(t, tree{
		name + "-1.0.0/Cargo.toml": fmt.Sprintf("[package]\nname = %q\nversion = \"1.0.0\"\nedition = \"2021\"\n", name),
		name + "-1.0.0/src/lib.rs": fmt.Sprintf("pub const NAME: &str = %q;\n", name),
	})
	files["/cargo/config.json"] = fmt.Sprintf(`{"dl": "%s/cargo/{crate}.crate"}`, url)
	files["/cargo/"+name+".crate"] = crate
	files["/cargo/"+name[:2]+"/"+name[2:4]+"/"+name] = fmt.Sprintf(
		`{"name": %q, "vers": "1.0.0", "deps": [], "features": {}, "cksum": "%x"}`+"\n", name, sha256.Sum256([]byte(crate)))
}

func zipped(t *testing.T, files tree) string {
	var out bytes.Buffer
	archive := zip.NewWriter(&out)
	for name, content := range files {
		w, err := archive.Create(name)
		testbed.Check(t, err)
		fmt.Fprint(w, content)
	}
	testbed.Check(t, archive.Close())
	return out.String()
}

func tarred(t *testing.T, files tree) string {
	var out bytes.Buffer
	compressed := gzip.NewWriter(&out)
	archive := tar.NewWriter(compressed)
	for name, content := range files {
		testbed.Check(t, archive.WriteHeader(&tar.Header{Name: name, Mode: 0o644, Size: int64(len(content))}))
		fmt.Fprint(archive, content)
	}
	testbed.Check(t, archive.Close())
	testbed.Check(t, compressed.Close())
	return out.String()
}
