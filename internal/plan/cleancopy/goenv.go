package cleancopy

import (
	"path/filepath"
	"runtime"
)

// GoEnvFile returns the file that "go env -w" writes, or "" if it is turned off.
func GoEnvFile(home string, getenv func(string) string) string {
	switch file, config := getenv("GOENV"), getenv("XDG_CONFIG_HOME"); {
	case filepath.IsAbs(file):
		return file
	case file != "":
		return ""
	case runtime.GOOS == "darwin":
		return filepath.Join(home, "Library", "Application Support", "go", "env")
	case filepath.IsAbs(config):
		return filepath.Join(config, "go", "env")
	}
	return filepath.Join(home, ".config", "go", "env")
}
