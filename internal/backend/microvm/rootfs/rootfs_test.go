//go:build unix

package rootfs

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
)

// tarOf takes entries spelled name=content, name/, name->target or name=>source.
func tarOf(entries ...string) string {
	var archive bytes.Buffer
	w := tar.NewWriter(&archive)
	for _, entry := range entries {
		header, content := &tar.Header{Name: entry, Typeflag: tar.TypeDir, Mode: 0o555}, ""
		if name, rest, found := strings.Cut(entry, "="); found && strings.HasPrefix(rest, ">") {
			header = &tar.Header{Name: name, Typeflag: tar.TypeLink, Linkname: rest[1:]}
		} else if found {
			header, content = &tar.Header{Name: name, Mode: 0o4755, Size: int64(len(rest))}, rest
		} else if name, target, found := strings.Cut(entry, "->"); found {
			header = &tar.Header{Name: name, Typeflag: tar.TypeSymlink, Linkname: target}
		}
		_ = w.WriteHeader(header)
		_, _ = w.Write([]byte(content))
	}
	w.Close()
	return archive.String()
}

func gzipped(content string) string {
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	_, _ = w.Write([]byte(content))
	w.Close()
	return packed.String()
}

func digestOf(content string) string { return fmt.Sprintf("sha256:%x", sha256.Sum256([]byte(content))) }

func configOf(lower, upper string) string {
	return fmt.Sprintf(`{"config":{"Env":["A=b"]},"rootfs":{"diff_ids":[%q,%q]}}`, digestOf(lower), digestOf(upper))
}

func dockerSave(lower, upper string) string {
	return tarOf("0.tar="+lower, "1.tar="+upper, "1/layer.tar->../1.tar", "c.json="+configOf(lower, upper),
		`manifest.json=[{"Config":"c.json","Layers":["0.tar","1/layer.tar"]}]`)
}

func ociArchive(lower, upper string) string {
	var entries []string
	blob := func(content string) string {
		entries = append(entries, descriptor{Digest: digestOf(content)}.file()+"="+content)
		return digestOf(content)
	}
	manifest := blob(fmt.Sprintf(`{"config":{"digest":%q},"layers":[{"digest":%q},{"digest":%q}]}`,
		blob(configOf(lower, upper)), blob(gzipped(lower)), blob(gzipped(upper))))
	index := blob(fmt.Sprintf(`{"manifests":[{"digest":"sha256:0","platform":{"os":"unknown"}},
		{"digest":%q,"platform":{"os":"linux","architecture":%q}}]}`, manifest, runtime.GOARCH))
	return tarOf(append(entries, fmt.Sprintf(`index.json={"manifests":[{"digest":%q}]}`, index))...)
}

func saved(t testing.TB, content string) string {
	path := filepath.Join(t.TempDir(), "image.tar")
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

// filesIn spells all but folders as tarOf does.
func filesIn(t testing.TB, dir string) (files []string) {
	err := filepath.WalkDir(dir, func(path string, found fs.DirEntry, err error) error {
		if err != nil || found.IsDir() {
			return err
		}
		info, err := found.Info()
		if target, isFile := os.Readlink(path); isFile == nil {
			files = append(files, path[len(dir)+1:]+"->"+target)
		} else if content, _ := os.ReadFile(path); err == nil && info.Mode()&fs.ModeSetuid == 0 {
			files = append(files, path[len(dir)+1:]+"="+string(content))
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return files
}

func TestLayersInEachFormat(t *testing.T) {
	lower := tarOf("./", "usr/bin/", "usr/bin/sh=sh", "bin->/usr/bin", "gone/a=a", "opaque/old=old", "opaque/sub/old=old", "swap/a=a", "f=1", "twin=>f")
	upper := tarOf(".wh.gone=", "opaque/sub/new=new", "opaque/.wh..wh..opq=", "bin/ls=>bin/sh", "swap=file", "f=2")
	want := []string{"bin->/usr/bin", "f=2", "opaque/sub/new=new", "swap=file", "twin=1", "usr/bin/ls=sh", "usr/bin/sh=sh"}
	shared, unpacked := t.TempDir(), 0
	for _, archive := range []string{dockerSave(lower, upper), ociArchive(lower, upper), gzipped(dockerSave(lower, upper))} {
		for _, cache := range []string{t.TempDir(), shared} {
			dir, env, err := Unpack(t.Context(), saved(t, archive), cache, func(done, total int) {
				if done == total && cache == shared {
					unpacked++
				}
			})
			if err != nil {
				t.Fatal(err)
			}
			if got := filesIn(t, dir); !slices.Equal(got, want) || !slices.Equal(env, []string{"A=b"}) {
				t.Errorf("got %q with %q", got, env)
			}
		}
	}
	if unpacked != 1 {
		t.Errorf("the same content was unpacked %d times", unpacked)
	}
}

func TestNothingIsWrittenOutside(t *testing.T) {
	outside := filepath.Dir(saved(t, "mine"))
	up := strings.Repeat("../", 20) + outside
	for _, entries := range [][]string{
		{up + "/image.tar=x"}, {outside + "/image.tar=x"}, {"abs/image.tar=x"}, {"rel/new=x"}, {"file=x"},
		{"abs/.wh.image.tar="}, {"rel/.wh..wh..opq="}, {"twin=>" + up + "/image.tar"}, {"twin=>abs/image.tar"}, {"twin=>file"}, {".wh...="},
	} {
		lower := tarOf("abs->"+outside, "rel->"+up, "file->"+outside+"/image.tar")
		dir, _, err := Unpack(t.Context(), saved(t, dockerSave(lower, tarOf(entries...))), t.TempDir(), nil)
		if got := filesIn(t, outside); !slices.Equal(got, []string{"image.tar=mine"}) {
			t.Fatalf("%q left %q outside", entries, got)
		}
		if err == nil && slices.Contains(filesIn(t, dir), "twin=mine") {
			t.Errorf("%q linked a file from outside", entries)
		}
	}
}

func TestBadArchives(t *testing.T) {
	good := dockerSave(tarOf("a=first"), tarOf())
	for cause, archive := range map[string]string{
		"not a whole tar":       good[:1000],
		"neither manifest.json": tarOf("bin/sh=sh"),
		"holds 2 images":        tarOf("manifest.json=[{},{}]"),
		"match its digest":      strings.Replace(good, "first", "other", 1),
		"zstd":                  dockerSave("\x28\xb5\x2f\xfd", tarOf()),
		`is for "vax"`:          tarOf(`manifest.json=[{"Config":"c"}]`, `c={"architecture":"vax"}`),
	} {
		cache := t.TempDir()
		_, _, err := Unpack(t.Context(), saved(t, archive), cache, nil)
		if left, _ := os.ReadDir(cache); err == nil || !strings.Contains(err.Error(), cause) || len(left) > 0 {
			t.Errorf("got %v and left %v, want %q", err, left, cause)
		}
	}
}

func TestFolderIsReturnedAsItIs(t *testing.T) {
	folder := t.TempDir()
	if dir, env, err := Unpack(t.Context(), folder, "", nil); dir != folder || env != nil || err != nil {
		t.Errorf("got %q, %q, %v", dir, env, err)
	}
}

func FuzzLayer(f *testing.F) {
	f.Add("a/ a/b=c l->../.. l/x=y h=>a/b a/.wh..wh..opq= .wh.l=")
	f.Fuzz(func(t *testing.T, entries string) {
		cache := filepath.Join(t.TempDir(), "cache")
		dir, _, _ := Unpack(t.Context(), saved(t, dockerSave(tarOf(), tarOf(strings.Fields(entries)...))), cache, nil)
		beside, _ := filepath.Glob(filepath.Dir(cache) + "/*")
		inside, _ := filepath.Glob(cache + "/*")
		if inside = slices.DeleteFunc(inside, func(path string) bool { return path == dir }); len(beside) != 1 || len(inside) > 0 {
			t.Errorf("left %q and %q", beside, inside)
		}
	})
}
