package config

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"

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

// trustedIn returns the digests of a folder's approved files. A record that cannot be read approves none.
func trustedIn(host state.Host, folder string) map[string]string {
	var record trustRecord
	stored, err := os.ReadFile(trustPath(host, folder))
	if err != nil || json.Unmarshal(stored, &record) != nil || record.Version != trustVersion {
		return nil
	}
	return record.Files
}

func isTrusted(host state.Host, folder, file string, content []byte) bool {
	return trustedIn(host, folder)[file] == digest(content)
}

// Approved is a workspace's file as it was trusted.
type Approved struct {
	// Name is relative to the workspace.
	Name string
	// Content is, for a .env file, only the variables that bear on the sandbox.
	Content []byte
}

// Trust approves the present content of the configs that hold in a workspace
// and of its sandbox settings for Gemini CLI, and returns them.
func Trust(host state.Host, workspace string) (approved []Approved, err error) {
	forGemini, err := geminiFilesToTrust(workspace)
	if err != nil {
		return nil, err
	}
	var records []trustRecord
	_, own := projectFolders(workspace, host)
	for _, folder := range own {
		parsed, content, err := new(Loaded).read(filepath.Join(folder, WorkspaceFile))
		if err = cmp.Or(err, parsed.check(projectPlace(folder, workspace, host))); err != nil {
			return nil, err
		}
		record := trustRecord{trustVersion, folder, map[string]string{}}
		if folder != workspace {
			// Gemini's files up there are not shown now, so they stay as trusted as they are.
			maps.Copy(record.Files, trustedIn(host, folder))
		}
		if content != nil {
			name, _ := filepath.Rel(workspace, filepath.Join(folder, WorkspaceFile))
			approved, record.Files[WorkspaceFile] = append(approved, Approved{name, content}), digest(content)
		}
		if content != nil || folder == workspace {
			records = append(records, record)
		}
	}
	for _, file := range forGemini {
		records[len(records)-1].Files[file.Name] = digest(file.Content)
	}
	if approved = append(approved, forGemini...); len(approved) == 0 {
		return nil, hint.Wrap(fmt.Errorf("there is no %s to trust", filepath.Join(workspace, WorkspaceFile)),
			"create it, or name another workspace with -C")
	}
	for _, record := range records {
		encoded, err := json.Marshal(record)
		if err == nil {
			err = state.WriteFile(trustPath(host, record.Workspace), encoded)
		}
		if err != nil {
			return nil, err
		}
	}
	return approved, nil
}

// Distrust withdraws the approval of the configs that hold in a workspace.
func Distrust(host state.Host, workspace string) error {
	_, own := projectFolders(workspace, host)
	for _, folder := range own {
		if err := os.Remove(trustPath(host, folder)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}
