package cgroup

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/moby/sys/mountinfo"
	"golang.org/x/sys/unix"
)

type controller string

const (
	memoryController controller = "memory"
	pidsController   controller = "pids"
	cpuController    controller = "cpu"
)

// site is a cgroup in which this user can make a child that has these controllers.
type site struct {
	dir         string
	unified     bool // cgroup v2
	controllers []controller
}

// Available returns the part of l that a cgroup can enforce for this user here.
// It creates nothing.
func Available(l Limits) Limits { return l.enforcedAt(sitesFor(l)) }

func (l Limits) enforcedAt(sites []site) Limits {
	var enforced Limits
	for _, s := range sites {
		for _, c := range s.controllers {
			switch c {
			case memoryController:
				enforced.Memory = l.Memory
			case pidsController:
				enforced.Pids = l.Pids
			case cpuController:
				enforced.CPUs = l.CPUs
			}
		}
	}
	return enforced
}

func (l Limits) controllers() []controller {
	var wanted []controller
	if l.Memory > 0 {
		wanted = append(wanted, memoryController)
	}
	if l.Pids > 0 {
		wanted = append(wanted, pidsController)
	}
	if l.CPUs > 0 {
		wanted = append(wanted, cpuController)
	}
	return wanted
}

func sitesFor(l Limits) []site {
	wanted := l.controllers()
	if len(wanted) == 0 {
		return nil
	}
	// With no table there is no site, and the caller enforces the limits another way.
	mounts, _ := mountinfo.GetMounts(mountinfo.FSTypeFilter("cgroup", "cgroup2"))
	return locate(readFile("/proc/self/cgroup"), mounts, wanted)
}

// locate finds one site in each hierarchy that has a wanted controller.
func locate(membership string, mounts []*mountinfo.Info, wanted []controller) []site {
	var sites []site
	for line := range strings.Lines(membership) {
		fields := strings.SplitN(strings.TrimSuffix(line, "\n"), ":", 3)
		if len(fields) != 3 {
			continue
		}
		var s site
		if names, path := fields[1], fields[2]; names == "" {
			if top, own, ok := mounted(mounts, "", path); ok {
				s = delegatedSite(top, own, wanted)
			}
		} else if offered := among(wanted, strings.Split(names, ",")); len(offered) > 0 {
			if _, own, ok := mounted(mounts, offered[0], path); ok && writable(own) {
				s = site{dir: own, controllers: offered}
			}
		}
		if len(s.controllers) > 0 {
			sites = append(sites, s)
		}
	}
	return sites
}

// delegatedSite picks the nearest v2 cgroup that offers the most. That is seldom
// our own: only the root may both hold processes and hand controllers down.
func delegatedSite(top, own string, wanted []controller) site {
	var best site
	// Moving a process takes write access to cgroup.procs in the common ancestor.
	for dir := own; ; dir = filepath.Dir(dir) {
		if procs := filepath.Join(dir, "cgroup.procs"); writable(dir) && writable(procs) {
			list := filepath.Join(dir, "cgroup.subtree_control")
			if writable(list) && readFile(procs) == "" {
				list = filepath.Join(dir, "cgroup.controllers") // we can enable the rest
			}
			if offered := among(wanted, strings.Fields(readFile(list))); len(offered) > len(best.controllers) {
				best = site{dir: dir, unified: true, controllers: offered}
			}
		}
		if dir == top || len(best.controllers) == len(wanted) {
			return best
		}
	}
}

// mounted returns the mount point of the hierarchy that has c, or of the unified
// one if c is "", and the folder there for the cgroup path.
func mounted(mounts []*mountinfo.Info, c controller, path string) (top, dir string, ok bool) {
	if strings.HasPrefix(path, "/..") {
		return "", "", false // outside our cgroup namespace
	}
	// A later mount may cover an earlier one.
	for _, mount := range slices.Backward(mounts) {
		hasController := mount.FSType == "cgroup" && slices.Contains(strings.Split(mount.VFSOptions, ","), string(c))
		if matches := hasController || c == "" && mount.FSType == "cgroup2"; !matches {
			continue
		}
		top = filepath.Clean(mount.Mountpoint)
		if inside, err := filepath.Rel(mount.Root, path); err == nil && filepath.IsLocal(inside) {
			return top, filepath.Join(top, inside), true
		}
	}
	return "", "", false
}

func among(wanted []controller, names []string) []controller {
	return slices.DeleteFunc(slices.Clone(wanted), func(c controller) bool {
		return !slices.Contains(names, string(c))
	})
}

func writable(path string) bool { return unix.Access(path, unix.W_OK) == nil }

// readFile returns "" for a file that this kernel does not have or show.
func readFile(path string) string {
	data, _ := os.ReadFile(path)
	return string(data)
}
