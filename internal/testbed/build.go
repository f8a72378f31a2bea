//go:build unix

package testbed

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
)

const module = "github.com/cordon-sandbox/cordon"

// Programs is a folder that holds cordon and the probe, where any user can run them.
type Programs struct{ root string }

// Build compiles the probe and cordon. If $CORDON_TEST_BINARY is set, that
// file is taken as cordon, and a probe beside it is taken too.
func Build() (Programs, error) {
	root, err := ScratchDir("cordon-programs-")
	if err != nil {
		return Programs{}, err
	}
	p := Programs{root}
	if err := p.fill(); err != nil {
		return Programs{}, errors.Join(err, p.Remove())
	}
	return p, nil
}

// Dir returns the folder to put on PATH.
func (p Programs) Dir() string { return filepath.Join(p.root, "bin") }

// Cordon returns the path of the cordon binary.
func (p Programs) Cordon() string { return filepath.Join(p.Dir(), "cordon") }

// Remove deletes the programs.
func (p Programs) Remove() error { return RemoveAll(p.root) }

func (p Programs) fill() error {
	given := os.Getenv("CORDON_TEST_BINARY")
	if err := os.Mkdir(p.Dir(), 0o755); err != nil {
		return err
	}
	const probe = module + "/internal/testbed/probe"
	var err error
	switch {
	case given != "" && raceWanted():
		err = errors.New("CORDON_TEST_RACE builds a binary of its own, so unset CORDON_TEST_BINARY")
	case raceWanted():
		err = errors.Join(p.buildWithRaceDetector(), p.compile("CGO_ENABLED=0", probe))
	case given == "":
		err = p.compile("CGO_ENABLED=0", probe, module+"/cmd/cordon")
	default:
		if err = p.copyIn(given, "cordon"); err != nil {
			err = fmt.Errorf("CORDON_TEST_BINARY: %w", err)
		} else if p.copyIn(filepath.Join(filepath.Dir(given), "probe"), "probe") != nil {
			err = p.compile("CGO_ENABLED=0", probe)
		}
	}
	if err != nil {
		return err
	}
	// The caller's umask may have shut other users out.
	return errors.Join(
		os.Chmod(p.Dir(), 0o755),
		os.Chmod(p.Cordon(), 0o755),
		os.Chmod(filepath.Join(p.Dir(), "probe"), 0o755),
	)
}

func (p Programs) compile(variable string, args ...string) error {
	build := exec.Command("go", append([]string{"build", "-o", p.Dir() + "/"}, args...)...)
	build.Env = append(os.Environ(), variable)
	if out, err := build.CombinedOutput(); err != nil {
		return fmt.Errorf("building the programs under test: %w\n%s", err, out)
	}
	return nil
}

// copyIn makes a copy, since the original may be out of an ordinary user's reach.
func (p Programs) copyIn(from, name string) error {
	content, err := os.ReadFile(from)
	if err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(p.Dir(), name), content, 0o755)
}
