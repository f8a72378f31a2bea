package linux

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"testing"
)

// escapeMountPath spells a path as the kernel does in mountinfo.
func escapeMountPath(path string) string {
	var escaped bytes.Buffer
	for _, b := range []byte(path) {
		if strings.IndexByte(" \t\n\\", b) >= 0 {
			fmt.Fprintf(&escaped, `\%03o`, b)
		} else {
			escaped.WriteByte(b)
		}
	}
	return escaped.String()
}

// FuzzParseMounts requires that no path, which a nested sandbox chooses, can
// be misread or forge a line.
func FuzzParseMounts(f *testing.F) {
	f.Add(uint64(36), "", "mnt")
	f.Add(uint64(1), "a - b", "c\n2 1 0:1 / / rw - tmpfs x rw")
	f.Add(uint64(0), `\040`, "\xff\t\r")
	f.Fuzz(func(t *testing.T, id uint64, root, point string) {
		want := Mount{ID: id, Device: "8:1", Root: "/" + root, Point: "/" + point, Kind: "ext4"}
		line := fmt.Sprintf("%d 1 8:1 %s %s rw shared:1 - ext4 /dev/sda1 rw\n", id, escapeMountPath(want.Root), escapeMountPath(want.Point))
		if got := ParseMounts([]byte(line + line)); !slices.Equal(got, []Mount{want, want}) {
			t.Errorf("%q gave %+v", line, got)
		}
		if got := ParseMounts([]byte(point)); len(got) > 1+strings.Count(point, "\n") {
			t.Errorf("%q gave more mounts than lines: %+v", point, got)
		}
	})
}
