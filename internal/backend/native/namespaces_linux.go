package native

import (
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/cordon-sandbox/cordon/internal/sys/linux"
)

func refusesNamespaces(err error) bool {
	return slices.Contains([]error{unix.EPERM, unix.EACCES, unix.ENOSPC, unix.EINVAL, unix.ENOSYS}, err)
}

// mapIDs gives the guest the caller's own ids. It must come before the set-up,
// with which the guest closes its /proc entries.
func mapIDs(pid int) error {
	for _, file := range [][2]string{
		{"uid_map", sameIDs("uid_map", os.Geteuid())}, {"setgroups", "deny"},
		{"gid_map", sameIDs("gid_map", os.Getegid())},
	} {
		fd, err := unix.Open("/proc/"+strconv.Itoa(pid)+"/"+file[0], unix.O_WRONLY|unix.O_CLOEXEC, 0)
		if err == nil {
			_, err = unix.Write(fd, []byte(file[1]))
			linux.Close(fd)
		}
		if err != nil {
			return fmt.Errorf("writing %s: %w", file[0], err)
		}
	}
	return nil
}

// sameIDs maps the caller's id to itself. Root may map all that it knows, so
// that other users' files keep their owners.
func sameIDs(mapFile string, id int) string {
	const setIDs = 1<<unix.CAP_SETUID | 1<<unix.CAP_SETGID
	if os.Geteuid() != 0 || linux.EffectiveCapabilities()&setIDs != setIDs {
		return fmt.Sprintln(id, id, 1)
	}
	var all strings.Builder
	for line := range strings.Lines(string(linux.ProcFile(os.Getpid(), mapFile))) {
		if fields := strings.Fields(line); len(fields) == 3 {
			fmt.Fprintln(&all, fields[0], fields[0], fields[2])
		}
	}
	return all.String()
}
