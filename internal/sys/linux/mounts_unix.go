//go:build unix

package linux

import (
	"strconv"
	"strings"
)

// Mount is a line of /proc/PID/mountinfo.
type Mount struct {
	ID                        uint64
	Device, Root, Point, Kind string
}

// ParseMounts reads such a file.
func ParseMounts(mountinfo []byte) []Mount {
	unescape := strings.NewReplacer(`\040`, " ", `\011`, "\t", `\012`, "\n", `\134`, `\`).Replace
	var mounts []Mount
	for line := range strings.Lines(string(mountinfo)) {
		place, filesystem, _ := strings.Cut(line, " - ")
		if fields := strings.Split(place, " "); len(fields) >= 5 {
			id, _ := strconv.ParseUint(fields[0], 10, 64)
			kind, _, _ := strings.Cut(filesystem, " ")
			mounts = append(mounts, Mount{id, fields[2], unescape(fields[3]), unescape(fields[4]), kind})
		}
	}
	return mounts
}
