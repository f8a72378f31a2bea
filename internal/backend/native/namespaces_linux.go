package native

import (
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/cordon-sandbox/cordon/internal/backend"
	"github.com/cordon-sandbox/cordon/internal/linux"
	"github.com/cordon-sandbox/cordon/internal/policy"
)

func refusesNamespaces(err error) bool {
	return slices.Contains([]error{unix.EPERM, unix.EACCES, unix.ENOSPC, unix.EINVAL, unix.ENOSYS}, err)
}

func inNamespaces(attributes *syscall.SysProcAttr, options backend.Options) {
	// Go copies the whole address space for a user namespace, so that it can map
	// ids before the exec. They can wait until after it, so vfork will do.
	attributes.Cloneflags = unix.CLONE_VM | unix.CLONE_VFORK |
		unix.CLONE_NEWUSER | unix.CLONE_NEWNS | unix.CLONE_NEWPID | unix.CLONE_NEWIPC | unix.CLONE_NEWUTS
	if options.Net != policy.NetOpen {
		attributes.Cloneflags |= unix.CLONE_NEWNET
	}
	// The exec keeps only these.
	attributes.AmbientCaps = []uintptr{
		unix.CAP_SYS_ADMIN, unix.CAP_SYS_CHROOT, unix.CAP_NET_ADMIN, unix.CAP_NET_BIND_SERVICE, unix.CAP_SETPCAP, unix.CAP_SYS_PTRACE,
	}
	if options.ThrowAway {
		// An overlay does its own housekeeping with the rights of whoever mounted it.
		attributes.AmbientCaps = append(attributes.AmbientCaps, unix.CAP_DAC_OVERRIDE, unix.CAP_FOWNER, unix.CAP_CHOWN)
	}
}

// mapIDs gives the guest the caller's own ids. It must come before the set-up,
// with which the guest closes its /proc entries.
func mapIDs(pid int) error {
	for _, file := range [][2]string{
		{"uid_map", sameIDs("uid_map", os.Geteuid())}, {"setgroups", "deny"}, {"gid_map", sameIDs("gid_map", os.Getegid())},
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
