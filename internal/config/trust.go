package config

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/cordon-sandbox/cordon/internal/hint"
	"github.com/cordon-sandbox/cordon/internal/state"
)

const trustVersion = 1

// trustRecord holds the SHA-256 of each file of a workspace that the user approved.
type trustRecord struct {
	Version   int               `json:"version"`
	Workspace string            `json:"workspace"`
	Files     map[string]string `json:"files"`
}

func trustPath(host state.Host, workspace string) string {
	return filepath.Join(host.StateDir(), "trust", state.Key(workspace)+".json")
}

func digest(content []byte) string {
	sum := sha256.Sum256(content)
	return hex.EncodeToString(sum[:])
}

// isTrusted is false for a record that cannot be read.
func isTrusted(host state.Host, workspace, file string, content []byte) bool {
	var record trustRecord
	stored, err := os.ReadFile(trustPath(host, workspace))
	return err == nil && json.Unmarshal(stored, &record) == nil &&
		record.Version == trustVersion && record.Files[file] == digest(content)
}

// Trust approves the present content of a workspace's config, and returns it.
func Trust(host state.Host, workspace string) ([]byte, error) {
	path := filepath.Join(workspace, WorkspaceFile)
	parsed, content, err := new(Loaded).read(path)
	if err == nil && content == nil {
		err = hint.Wrap(fmt.Errorf("there is no %s to trust", path), "create it, or name another workspace with -C")
	}
	if err == nil {
		err = parsed.check(Place{workspace, host.Home, workspace})
	}
	if err != nil {
		return nil, err
	}
	record, err := json.Marshal(trustRecord{trustVersion, workspace, map[string]string{WorkspaceFile: digest(content)}})
	if err != nil {
		return nil, err
	}
	return content, state.WriteFile(trustPath(host, workspace), record)
}

// Distrust withdraws the approval of a workspace's config.
func Distrust(host state.Host, workspace string) error {
	if err := os.Remove(trustPath(host, workspace)); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}
