//go:build linux

package main

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/cordon-sandbox/cordon/internal/testbed"
)

// engines compares each engine backend with its engine alone. It needs them running, as the tests do.
func engines(r *rig) (err error) {
	for _, e := range [][2]string{
		{"docker", "docker run --rm --network none IMAGE true"},
		{"podman", "podman run --rm --network none IMAGE true"},
		{"runsc", "docker run --rm --network none --runtime runsc IMAGE true"},
		{"lxc", testbed.LXC + "exec IMAGE -- true"},
	} {
		if failure := testbed.Use(e[0], func(f *testbed.Fixture) error {
			bare := strings.Fields(strings.Replace(e[1], "IMAGE", f.Getenv("CORDON_IMAGE"), 1))
			return r.in(f).engine(e[0], bare)
		}); failure != nil {
			err = errors.Join(err, fmt.Errorf("%s: %w", e[0], failure))
		}
	}
	return err
}

// in returns a rig that works in a fixture.
func (r *rig) in(f *testbed.Fixture) *rig {
	moved := *r
	moved.home, moved.workspace, moved.env = f.Home, f.Workspace, f.Environ()
	return &moved
}

func (r *rig) engine(name string, bare []string) (err error) {
	const rounds, factor, allowance = 21, 1.3, 50 * time.Millisecond
	times, err := alternate([2][]string{{r.cordon, "run", "--", "true"}, bare}, 2, rounds, r.time)
	if err != nil {
		return err
	}
	r.report.add(row{r.name + ": start, " + name, r.user.Name, times[0], times[1], factor + float64(allowance)/float64(times[1])})

	return r.whileKept(func() error {
		return testbed.Use("docker", func(f *testbed.Fixture) error {
			container := strings.TrimSpace(f.Host(`docker run --detach --rm --network none "$CORDON_IMAGE" sleep 600`))
			defer f.Host("docker rm --force " + container)
			dockerExec := []string{"env", "DOCKER_HOST=" + f.Getenv("DOCKER_HOST"), "docker", "exec", container, "true"}
			return r.compare(comparison{
				label: "exec, " + name, subject: []string{r.cordon, "exec", keptName, "--", "true"}, baseline: dockerExec, rounds: rounds, target: 0.25,
			})
		})
	})
}
