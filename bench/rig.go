//go:build linux

package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"syscall"
	"time"

	"github.com/cordon-sandbox/cordon/internal/testbed"
)

// A rig is a throw-away home and workspace in which one user runs one case.
type rig struct {
	cordon          string // the binary under test
	home, workspace string
	env             []string

	name   string
	user   testbed.User
	report *report
}

func withRig(c benchCase, user testbed.User, cordon string, report *report) (err error) {
	root, err := testbed.ScratchDir("cordon-bench-")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, testbed.RemoveAll(root)) }()
	home := filepath.Join(root, "home")
	env := []string{"HOME=" + home, "PATH=/usr/local/bin:/usr/bin:/bin"}
	r := &rig{cordon, home, filepath.Join(root, "workspace"), env, c.name, user, report}
	// A home with secrets in it, since hiding them is part of every real start.
	dirs := []string{
		r.workspace, r.home, r.home + "/.ssh", r.home + "/.aws", r.home + "/.config", r.home + "/.config/gh",
	}
	for _, dir := range dirs {
		if err := r.mkdir(dir); err != nil {
			return err
		}
	}
	return c.run(r)
}

func (r *rig) mkdir(dir string) error {
	if err := os.Mkdir(dir, 0o755); err != nil {
		return err
	}
	return os.Chown(dir, r.user.UID, r.user.GID)
}

// fill adds a folder to the workspace with so many empty files, ten to a folder.
func (r *rig) fill(name string, files int) error {
	return r.fillDir(filepath.Join(r.workspace, name), files)
}

func (r *rig) fillDir(dir string, files int) error {
	if err := r.mkdir(dir); err != nil {
		return err
	}
	for i := range min(files, 10) {
		path := filepath.Join(dir, strconv.Itoa(i))
		var err error
		if files <= 10 {
			err = os.WriteFile(path, nil, 0o644)
		} else {
			err = r.fillDir(path, (files+i)/10)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// A comparison is two command lines, and the most that the ratio of their
// median times may be. With no target the ratio is only shown.
type comparison struct {
	label             string
	subject, baseline []string
	rounds, warmUps   int
	target            float64
}

func (r *rig) compare(c comparison) error {
	times, err := alternate([2][]string{c.subject, c.baseline}, cmp.Or(c.warmUps, 3), c.rounds, r.time)
	if err == nil {
		r.report.add(row{r.name + ": " + c.label, r.user.Name, times[0], times[1], c.target})
	}
	return err
}

// alternate returns the median time of each line. It runs the two in turn, so that both meet the
// same load, and swaps their order each round, so that neither always inherits the other's clean-up.
func alternate(
	lines [2][]string, warmUps, rounds int, measure func([]string) (time.Duration, error),
) ([2]time.Duration, error) {
	syscall.Sync() // or writing back the rig's own files would be measured
	var times [2][]time.Duration
	for round := range warmUps + rounds {
		for _, side := range []int{round % 2, 1 - round%2} {
			took, err := measure(lines[side])
			if err != nil {
				return [2]time.Duration{}, err
			}
			if round >= warmUps {
				times[side] = append(times[side], took)
			}
		}
	}
	return [2]time.Duration{median(times[0]), median(times[1])}, nil
}

func (r *rig) command(line []string) *exec.Cmd {
	cmd := exec.Command(line[0], line[1:]...)
	cmd.Dir = r.workspace
	cmd.Env = r.env
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: r.user.Credential()}
	return cmd
}

func (r *rig) time(line []string) (time.Duration, error) {
	took, _, err := r.measure(line)
	return took, err
}

// measure is time that also gives the command's peak resident memory, in bytes.
func (r *rig) measure(line []string) (took time.Duration, peak int64, err error) {
	cmd := r.command(line)
	began := time.Now()
	if out, err := cmd.CombinedOutput(); err != nil {
		return 0, 0, fmt.Errorf("%q: %w\n%s", line, err, out)
	}
	return time.Since(began), cmd.ProcessState.SysUsage().(*syscall.Rusage).Maxrss << 10, nil
}

func median(times []time.Duration) time.Duration {
	sorted := slices.Sorted(slices.Values(times))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}
