package config

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/cordon-sandbox/cordon/internal/base/hint"
	"github.com/cordon-sandbox/cordon/internal/base/state"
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

// Approved is a workspace's file as it was trusted.
type Approved struct {
	// Name is relative to the workspace.
	Name string
	// Content is, for a .env file, only the variables that bear on the sandbox.
	Content []byte
}

// Trust approves the present content of a workspace's config and of its
// sandbox settings for Gemini CLI, and returns them.
func Trust(host state.Host, workspace string) ([]Approved, error) {
	path := filepath.Join(workspace, WorkspaceFile)
	parsed, content, err := new(Loaded).read(path)
	if err = cmp.Or(err, parsed.check(placeAt(workspace, workspace, host))); err != nil {
		return nil, err
	}
	files, err := geminiFilesToTrust(workspace)
	if err != nil {
		return nil, err
	}
	if content != nil {
		files = slices.Insert(files, 0, Approved{WorkspaceFile, content})
	}
	if len(files) == 0 {
		return nil, hint.Wrap(fmt.Errorf("there is no %s to trust", path), "create it, or name another workspace with -C")
	}
	record := trustRecord{trustVersion, workspace, map[string]string{}}
	for _, file := range files {
		record.Files[file.Name] = digest(file.Content)
	}
	encoded, err := json.Marshal(record)
	if err != nil {
		return nil, err
	}
	return files, state.WriteFile(trustPath(host, workspace), encoded)
}

// Distrust withdraws the approval of a workspace's config.
func Distrust(host state.Host, workspace string) error {
	if err := os.Remove(trustPath(host, workspace)); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}
