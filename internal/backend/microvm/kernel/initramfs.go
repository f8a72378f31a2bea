//go:build unix

package kernel

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"github.com/cordon-sandbox/cordon/internal/proto/link"
)

// cpio is an archive in the one format that the kernel unpacks.
type cpio struct{ bytes.Buffer }

func (c *cpio) add(name string, mode uint32, content []byte, major, minor int) {
	name = name + "\x00"
	c.WriteString("070701")
	const owner, group, links, modified, device, check = 0, 0, 1, 0, 0, 0
	fields := []int{
		c.Len(), int(mode), owner, group, links, modified, len(content), device, device, major, minor, len(name), check,
	}
	for _, field := range fields {
		fmt.Fprintf(c, "%08x", field)
	}
	for _, part := range [][]byte{[]byte(name), content} {
		c.Write(part)
		c.Write(make([]byte, -c.Len()&3))
	}
}

// Initramfs returns the machine's first files: the guest program as init, and the modules.
func (k Kernel) Initramfs(guest string) ([]byte, error) {
	program, err := os.ReadFile(guest)
	if err != nil {
		return nil, err
	}
	modules, err := os.ReadDir(k.modules())
	if err != nil {
		return nil, err
	}
	var c cpio
	c.add("/dev", unix.S_IFDIR|0o755, nil, 0, 0)
	c.add("/dev/console", unix.S_IFCHR|0o600, nil, 5, 1)
	c.add(link.InitPath, unix.S_IFREG|0o755, program, 0, 0)
	c.add(link.ModuleFolder, unix.S_IFDIR|0o700, nil, 0, 0)
	for _, entry := range modules {
		content, err := os.ReadFile(filepath.Join(k.modules(), entry.Name()))
		if err != nil {
			return nil, err
		}
		c.add(link.ModuleFolder+"/"+entry.Name(), unix.S_IFREG|0o600, content, 0, 0)
	}
	c.add("TRAILER!!!", 0, nil, 0, 0)
	return c.Bytes(), nil
}
