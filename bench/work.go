//go:build linux

package main

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
)

// shell compares a script in a sandbox with the same script bare.
func (r *rig) shell(label, script string, rounds int, target float64, flags ...string) error {
	bare := []string{"sh", "-ec", script}
	subject := append(append(append([]string{r.cordon, "run"}, flags...), "--"), bare...)
	return r.compare(comparison{label: label, subject: subject, baseline: bare, rounds: rounds, warmUps: 1, target: target})
}

func goRoot() (string, error) {
	out, err := exec.Command("go", "env", "GOROOT").Output()
	if err != nil {
		return "", fmt.Errorf("finding Go's own tree: %w", err)
	}
	return strings.TrimSpace(string(out)), nil
}

// build compiles net/http and all beneath it, with an empty cache in the workspace.
func build(r *rig) error {
	root, err := goRoot()
	if err != nil {
		return err
	}
	script := `export GOCACHE=$PWD/cache; '` + root + `/bin/go' build net/http; rm -r cache`
	return r.shell("go build, cold", script, 3, 1.05)
}

// search reads all of the Go source tree, five times so that a start does not dominate.
func search(r *rig) error {
	root, err := goRoot()
	if err != nil {
		return err
	}
	return r.shell("grep -r", `for i in 1 2 3 4 5; do grep -rc 'func.*Lock' '`+root+`/src' | wc -l; done`, 15, 1.05)
}

// unpack makes and deletes the Go source tree, from a compressed archive as it
// is distributed, and from a plain one, where nothing but file calls take time.
func unpack(r *rig) error {
	root, err := goRoot()
	if err != nil {
		return err
	}
	for _, name := range []string{"src.tar.gz", "src.tar"} {
		archive := filepath.Join(r.home, name)
		if out, err := exec.Command("tar", "-C", root, "-caf", archive, "src").CombinedOutput(); err != nil {
			return fmt.Errorf("making %s: %w\n%s", name, err, out)
		}
		script := `mkdir tree; tar -C tree --no-same-owner --no-same-permissions -xf '` + archive + `'; rm -rf tree`
		if err := r.shell(name, script, 9, 1.8); err != nil {
			return err
		}
		if err := r.shell(name+", --no-watch", script, 5, 1.05, "--no-watch"); err != nil {
			return err
		}
	}
	return nil
}
