package cordon_test

import (
	"errors"
	"log"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// TestMain gives the tests and examples a throw-away home and workspace, so
// that they neither read the developer's config nor leave caches behind.
func TestMain(m *testing.M) {
	home, err := os.MkdirTemp("", "cordon-library-")
	if err != nil {
		log.Fatal(err)
	}
	defer func() { _ = os.RemoveAll(home) }()
	for _, variable := range os.Environ() {
		name, _, _ := strings.Cut(variable, "=")
		// The tier stays, so that these tests can be run on either.
		if strings.HasPrefix(name, "XDG_") || strings.HasPrefix(name, "CORDON_") && name != "CORDON_NATIVE_TIER" {
			err = errors.Join(err, os.Unsetenv(name))
		}
	}
	workspace := filepath.Join(home, "project")
	if err := errors.Join(err, os.Setenv("HOME", home), os.Mkdir(workspace, 0o700), os.Chdir(workspace)); err != nil {
		log.Panic(err)
	}
	m.Run()
}
