//go:build unix

package kernel

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func deb(members ...string) []byte {
	file := []byte("!<arch>\n")
	for pair := range slices.Chunk(members, 2) {
		file = fmt.Appendf(file, "%-48s%-10d`\n%s%s", pair[0], len(pair[1]), pair[1], "\n"[:len(pair[1])%2])
	}
	return file
}

func TestTheDataOfADebFollowsMembersOfOddSize(t *testing.T) {
	data, err := dataOf(bufio.NewReader(bytes.NewReader(deb("debian-binary", "2.0", "control.tar.xz", "x", "data.tar.xz", "wanted", "more", "no"))))
	if err != nil {
		t.Fatal(err)
	}
	if got, _ := io.ReadAll(data); string(got) != "wanted" {
		t.Errorf("got %q", got)
	}
}

func TestModulesComeAfterWhatTheyNeed(t *testing.T) {
	folder := t.TempDir()
	write := func(name, content string) {
		if err := os.WriteFile(filepath.Join(folder, name), []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	write(builtinList, "kernel/a/virtio_mmio.ko\r\nkernel/b/tcp_diag.ko\n")
	for name, needs := range map[string]string{"virtio_console": "", "9p": "9pnet,net-fs", "9pnet": "", "net-fs": "9pnet", "unused": ""} {
		write(name+".ko", "depends="+needs+"\x00vermagic=6.1 SMP\x00")
	}
	job := Job{Context: t.Context()}
	modules, err := job.gather(folder, "6.1")
	var order []string
	for _, m := range modules {
		order = append(order, m.name)
	}
	if want := "virtio_console 9pnet net_fs 9p"; err != nil || strings.Join(order, " ") != want {
		t.Errorf("got %v, %v; want %s", order, err, want)
	}
	if _, err := job.gather(folder, "6.2"); err == nil || !strings.Contains(err.Error(), `for the kernel "6.1"`) {
		t.Errorf("another kernel's modules gave %v", err)
	}
}

func FuzzKernelFiles(f *testing.F) {
	f.Add(deb("data.tar", "content"))
	f.Add([]byte("Linux version 6.1.0 (x)"))
	f.Add(slices.Concat(make([]byte, 0x202), []byte("HdrS"), make([]byte, 0x60)))
	f.Fuzz(func(t *testing.T, file []byte) {
		if data, err := dataOf(bufio.NewReader(bytes.NewReader(file))); err == nil {
			if content, _ := io.ReadAll(data); !bytes.Contains(file, content) {
				t.Errorf("the data %q is not in the file", content)
			}
		}
		if payload := payloadOf(file); !bytes.Contains(file, payload) {
			t.Errorf("the payload %q is not in the file", payload)
		}
		if release := releaseOf(file, "vmlinuz-1"); release == "" || strings.ContainsAny(release, "/\x1b\n") {
			t.Errorf("the release %q is unfit for a path or a terminal", release)
		}
	})
}
