//go:build linux

package main

import (
	"strings"
	"time"

	"github.com/cordon-sandbox/cordon/internal/testbed"
)

// An engine is compared with itself, alone. It has to be running, as for the tests.
type engine struct {
	// bare is its own run of true, in IMAGE.
	bare string
	// runtime is that of the container in which `docker exec` is timed.
	runtime string
}

var (
	docker = engine{"docker run --rm --network none IMAGE true", "runc"}
	podman = engine{"podman run --rm --network none IMAGE true", "runc"}
	gVisor = engine{"docker run --rm --network none --runtime runsc IMAGE true", "runsc"}
	lxd    = engine{testbed.LXC + "exec IMAGE -- true", "runc"}
)

// in returns a rig that works in a fixture.
func (r *rig) in(f *testbed.Fixture) *rig {
	moved := *r
	moved.home, moved.workspace, moved.env = f.Home, f.Workspace, f.Environ()
	return &moved
}

const engineRounds = 41

// compare measures the backend that the case is named after.
func (e engine) compare(r *rig) error {
	return testbed.Use(r.name, func(f *testbed.Fixture) error {
		const factor, allowance = 1.3, 50 * time.Millisecond
		r := r.in(f)
		bare := strings.Fields(strings.Replace(e.bare, "IMAGE", f.Getenv("CORDON_IMAGE"), 1))
		times, err := alternate([2][]string{{r.cordon, "run", "--", "true"}, bare}, 2, engineRounds, r.time)
		if err != nil {
			return err
		}
		target := factor + float64(allowance)/float64(times[1])
		r.report.add(row{r.name + ": start", r.user.Name, times[0], times[1], target})
		return r.whileKept(func() error { return e.compareExec(r) })
	})
}

func (e engine) compareExec(r *rig) error {
	return testbed.Use("docker", func(f *testbed.Fixture) error {
		start := `docker run --detach --rm --network none --runtime ` + e.runtime + ` "$CORDON_IMAGE" sleep 600`
		container := strings.TrimSpace(f.Host(start))
		defer f.Host("docker rm --force " + container)
		return r.compare(comparison{
			label: "exec", subject: []string{r.cordon, "exec", keptName, "--", "true"},
			rounds: engineRounds, target: 0.25,
			baseline: []string{"docker", "--host", f.Getenv("DOCKER_HOST"), "exec", container, "true"},
		})
	})
}
