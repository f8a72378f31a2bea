package cordon

import (
	"os"

	"github.com/cordon-sandbox/cordon/internal/base/state"
	"github.com/cordon-sandbox/cordon/internal/plan/config"
)

// Approved is a file's Name in the workspace, and the Content that was trusted.
type Approved = config.Approved

// Trust approves the present content of a workspace's .cordon/config.toml and of
// its sandbox settings for Gemini CLI, and returns them. Until then, and after any
// change, a file can only narrow the policy. An empty workspace means the current folder.
func Trust(workspace string) ([]Approved, error) {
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
