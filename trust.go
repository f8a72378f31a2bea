package cordon

import (
	"os"

	"github.com/cordon-sandbox/cordon/internal/config"
	"github.com/cordon-sandbox/cordon/internal/state"
)

// Trust approves the present content of a workspace's .cordon/config.toml,
// and returns it. Until then, and after any change, that file can only narrow
// the policy. An empty workspace means the current folder.
func Trust(workspace string) (approved []byte, err error) {
	host, workspace, err := findWorkspace(workspace)
	if err != nil {
		return nil, err
	}
	return config.Trust(host, workspace)
}

// Distrust undoes Trust.
func Distrust(workspace string) error {
	host, workspace, err := findWorkspace(workspace)
	if err != nil {
		return err
	}
	return config.Distrust(host, workspace)
}

func findWorkspace(given string) (state.Host, string, error) {
	host, err := state.Current()
	if err != nil {
		return host, "", err
	}
	dir, err := os.Getwd()
	if err != nil {
		return host, "", err
	}
	workspace, err := config.Workspace(given, dir, host)
	return host, workspace, err
}
