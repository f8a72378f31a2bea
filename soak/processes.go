//go:build linux

package main

import (
	"os"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/cordon-sandbox/cordon/internal/sys/linux"
)

func parentOf(pid int) int { return int(linux.Field(linux.ProcFile(pid, "status"), "PPid", 10)) }

func isZombie(pid int) bool { return commandLine(pid) == "" }

func commandLine(pid int) string {
	return strings.TrimSpace(strings.ReplaceAll(string(linux.ProcFile(pid, "cmdline")), "\x00", " "))
}

func descendantsOf(ancestor int) []int {
	parents := map[int]int{}
	for _, pid := range linux.Members(0).List() {
		parents[pid] = parentOf(pid)
	}
	var found []int
	for pid := range parents {
		above := parents[pid]
		for steps := 0; above != 0 && steps < len(parents); above, steps = parents[above], steps+1 {
			if above == ancestor {
				found = append(found, pid)
				break
			}
		}
	}
	return found
}

// killChildOf kills the guest, or the engine's client, that a supervisor has started.
func killChildOf(supervisor int) bool {
	pids := linux.Members(0).List()
	at := slices.IndexFunc(pids, func(pid int) bool { return parentOf(pid) == supervisor })
	if at < 0 {
		return false
	}
	// The handle and the second look keep the kill from another process with that id.
	handle, err := unix.PidfdOpen(pids[at], 0)
	if err != nil {
		return false
	}
	defer linux.Close(handle)
	return parentOf(pids[at]) == supervisor && unix.PidfdSendSignal(handle, unix.SIGKILL, nil, 0) == nil
}

// living reaps this process's orphans, and describes those that still run.
func living() (described []string) {
	for _, pid := range descendantsOf(os.Getpid()) {
		if reaped, _ := unix.Wait4(pid, nil, unix.WNOHANG, nil); reaped != pid {
			described = append(described, strconv.Itoa(pid)+" "+commandLine(pid))
		}
	}
	return described
}

func mountTable() string { return string(linux.ProcFile(os.Getpid(), "mountinfo")) }
