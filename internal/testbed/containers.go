//go:build unix

package testbed

import (
	"cmp"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
)

const startEngines = ", or as root run `.ci/engines start DIR` and `. DIR/env`"

func dockerRow() Backend {
	return containerRow("docker", "deputy", Engine{
		Reach: reachDocker, Check: "docker info", Install: "install and start Docker" + startEngines,
	})
}

func gvisorRow() Backend {
	return containerRow("runsc", "mounts", Engine{
		Reach: reachDocker, Check: "docker info --format '{{.Runtimes}}' | grep -q runsc",
		Install: "install Docker and gVisor, and run `runsc install`" + startEngines,
	})
}

func podmanRow() Backend {
	return containerRow("podman", "deputy", Engine{
		Reach: reachPodman, Check: `test -n "$XDG_DATA_HOME$CORDON_TEST_PODMAN" && podman info`,
		Install: "install podman and uidmap" + startEngines,
	})
}

func containerRow(name, tier string, engine Engine) Backend {
	command := "docker"
	if name == "podman" {
		command = name
	}
	engine.Holds = `$ENGINE ps --all --quiet --filter "label=cordon.sandbox=$NAME"`
	engine.Prepare = func(t testing.TB, f *Fixture) []string {
		f.Setenv("ENGINE", command)
		return []string{"ENGINE=" + command, "CORDON_IMAGE=" + f.Import(RootFS(t, Extras{}))}
	}
	return Backend{Name: name, OS: "linux", Tier: tier, Env: []string{"CORDON_BACKEND=" + name}, Engine: &engine}
}

// Import loads an image into $ENGINE, the command of a container row, unless
// it is there already. It returns the image's name.
func (f *Fixture) Import(image Image) string {
	f.t.Helper()
	// Were it ever missing, a pull would reach nothing.
	name := "127.0.0.1:1/cordon-test:" + image.Tag
	f.Host("$ENGINE image inspect " + name + " || $ENGINE import - " + name + " < " + image.Tar)
	return name
}

func reachDocker(User) []string {
	env := passed("DOCKER_HOST", "DOCKER_CERT_PATH", "DOCKER_TLS_VERIFY", "XDG_RUNTIME_DIR")
	if os.Getenv("DOCKER_HOST") == "" {
		// The context is kept in the home, which a fixture replaces.
		inspect := exec.Command("docker", "context", "inspect", "--format", "{{.Endpoints.docker.Host}}")
		if host, err := inspect.Output(); err == nil {
			env = append(env, "DOCKER_HOST="+strings.TrimSpace(string(host)))
		}
	}
	return env
}

func reachPodman(user User) []string {
	env := passed("CONTAINERS_CONF", "CORDON_TEST_PODMAN")
	if top := os.Getenv("CORDON_TEST_PODMAN"); top != "" {
		own := filepath.Join(top, strconv.Itoa(user.UID))
		return append(env, "CONTAINERS_STORAGE_CONF="+own+"/storage.conf",
			"XDG_RUNTIME_DIR="+own+"/run", "XDG_DATA_HOME="+own+"/share")
	} else if user.UID != os.Geteuid() {
		return env
	}
	// The images are kept in the home, which a fixture replaces.
	data := cmp.Or(os.Getenv("XDG_DATA_HOME"), filepath.Join(os.Getenv("HOME"), ".local/share"))
	inherited := passed("CONTAINERS_STORAGE_CONF", "XDG_RUNTIME_DIR", "DBUS_SESSION_BUS_ADDRESS")
	return append(append(env, inherited...), "XDG_DATA_HOME="+data)
}
