//go:build linux

package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

const keptName, editedFiles = "bench", "10,000/*/0/0/0"

// whileKept runs work while the rig has a kept sandbox.
func (r *rig) whileKept(work func() error) error {
	if _, err := r.time([]string{r.cordon, "run", "--keep", "--name", keptName, "--", "true"}); err != nil {
		return err
	}
	err := work()
	_, removeErr := r.time([]string{r.cordon, "rm", "--force", keptName})
	return errors.Join(err, removeErr)
}

// keptSandbox measures exec, an idle sandbox, and checkpoints in a growing workspace.
func keptSandbox(r *rig) error { return r.whileKept(r.kept) }

func (r *rig) kept() error {
	if err := r.compare(comparison{
		label: "exec", subject: []string{r.cordon, "exec", keptName, "--", "true"},
		baseline: bubblewrap, rounds: 200, target: 0.75,
	}); err != nil {
		return err
	}
	time.Sleep(settling)
	resident, proportional, err := r.memoryOf(keptName)
	if err != nil {
		return err
	}
	r.memory("idle memory", resident, 30)
	r.memory("idle memory, shared pages once", proportional, 30)
	if err := r.checkpoints("10,000", 10_000, 0); err != nil {
		return err
	}
	return r.checkpoints("100,000", 90_000, 2)
}

// checkpoints adds files and commits them, then times each command with ten files changed.
func (r *rig) checkpoints(size string, added int, target float64) error {
	const rounds = 7
	if err := r.fill(size, added); err != nil {
		return err
	}
	edited, err := filepath.Glob(r.workspace + "/" + editedFiles)
	for _, path := range edited {
		err = errors.Join(err, os.Chown(path, r.user.UID, r.user.GID))
	}
	if err != nil {
		return err
	}
	checkpoint, rewind := []string{r.cordon, "checkpoint", keptName}, []string{r.cordon, "rewind", keptName}
	if _, err := r.time([]string{"sh", "-ec", commitAll}); err != nil {
		return err
	}
	_, peak, err := r.measure(checkpoint)
	if err != nil {
		return err
	}
	syscall.Sync()
	edit := []string{"sh", "-ec", "for f in " + editedFiles + "; do echo $$ >> $f; done"}
	// git may not refresh its index, which would be an eleventh changed file.
	status := []string{"git", "--no-optional-locks", "status"}
	for _, subject := range [][]string{checkpoint, rewind} {
		var times [3][]time.Duration
		for range rounds {
			for i, line := range [][]string{edit, status, subject} {
				took, used, err := r.measure(line)
				if err != nil {
					return err
				}
				if times[i] = append(times[i], took); line[0] == r.cordon {
					peak = max(peak, used)
				}
			}
		}
		label := r.name + ": " + subject[1] + ", " + size + " files"
		r.report.add(row{label, r.user.Name, median(times[2]), median(times[1]), target})
	}
	r.memory("peak memory, "+size+" files", peak, 200)
	return nil
}

// memory reports an amount that must stay under so many megabytes.
func (r *rig) memory(label string, bytes int64, limit float64) {
	megabytes, outcome := float64(bytes)/1e6, "met"
	if megabytes >= limit {
		outcome = "MISSED"
		r.report.missed++
	}
	measured := fmt.Sprintf("%.1f MB", megabytes)
	verdict := fmt.Sprintf("%.0f MB %s", limit, outcome)
	fmt.Fprintf(r.report.out, columns, r.name+": "+label, r.user.Name, measured, "", "", verdict)
}

// settling is how long a sandbox takes to be idle, and not just between commands.
const settling = 2 * time.Second

// memoryOf is memoryBeneath for a kept sandbox.
func (r *rig) memoryOf(name string) (resident, proportional int64, err error) {
	supervisor, err := peerOf(filepath.Join(r.home, ".local/state/cordon/sandboxes", name, "socket"))
	if err != nil {
		return 0, 0, err
	}
	return memoryBeneath(strconv.Itoa(supervisor))
}

// peerOf returns the id of the process that listens on a socket.
func peerOf(socket string) (int, error) {
	fd, err := unix.Socket(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return 0, err
	}
	defer unix.Close(fd)
	if err := unix.Connect(fd, &unix.SockaddrUnix{Name: socket}); err != nil {
		return 0, fmt.Errorf("connecting to %s: %w", socket, err)
	}
	peer, err := unix.GetsockoptUcred(fd, unix.SOL_SOCKET, unix.SO_PEERCRED)
	if err != nil {
		return 0, err
	}
	return int(peer.Pid), nil
}

// memoryBeneath sums the bytes that a process and its descendants hold. The
// pages of the program that they share count in full for each as resident, and
// are divided among them as proportional.
func memoryBeneath(pid string) (resident, proportional int64, err error) {
	rollup, err := os.ReadFile("/proc/" + pid + "/smaps_rollup")
	if err != nil {
		return 0, 0, err
	}
	_, amounts, _ := strings.Cut(string(rollup), "\n")
	if _, err := fmt.Sscanf(amounts, "Rss: %d kB\nPss: %d kB", &resident, &proportional); err != nil {
		return 0, 0, fmt.Errorf("reading the memory of process %s: %w", pid, err)
	}
	resident, proportional = resident<<10, proportional<<10
	stats, _ := filepath.Glob("/proc/[0-9]*/stat")
	for _, path := range stats {
		stat, _ := os.ReadFile(path) // a process may end meanwhile
		afterName := strings.Fields(string(stat)[strings.LastIndex(string(stat), ")")+1:])
		if len(afterName) > 1 && afterName[1] == pid {
			childResident, childProportional, err := memoryBeneath(filepath.Base(filepath.Dir(path)))
			if err != nil {
				return 0, 0, err
			}
			resident, proportional = resident+childResident, proportional+childProportional
		}
	}
	return resident, proportional, nil
}
