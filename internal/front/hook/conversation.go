//go:build unix

package hook

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/cordon-sandbox/cordon/internal/base/hint"
	"github.com/cordon-sandbox/cordon/internal/base/lock"
	"github.com/cordon-sandbox/cordon/internal/base/state"
)

const (
	conversationVersion = 1
	forgetAfter         = 90 * 24 * time.Hour
)

// Conversation is what a sandbox is made from. It outlasts the sandbox, which
// is removed when idle.
type Conversation struct {
	Version   int    `json:"version"`
	Workspace string `json:"workspace"`
	// Args are the hook's own.
	Args []string `json:"args"`
	// Folder is where a cd has led, while the agent itself stayed in From.
	Folder string `json:"folder,omitempty"`
	From   string `json:"from,omitempty"`
}

// Record is the file of one conversation.
type Record struct{ path string }

// RecordOf returns the record behind the sandbox with this valid name.
func RecordOf(host state.Host, sandbox string) Record {
	return Record{filepath.Join(host.StateDir(), "hooks", sandbox+".json")}
}

// Load reads the conversation.
func (r Record) Load() (c Conversation, err error) {
	content, err := os.ReadFile(r.path)
	if errors.Is(err, fs.ErrNotExist) {
		return c, hint.Wrap(fmt.Errorf("the hook has not seen this conversation: %w", err),
			"give the agent and its shell the same HOME and XDG_STATE_HOME")
	}
	if err == nil {
		err = json.Unmarshal(content, &c)
	}
	if err == nil && (c.Version != conversationVersion || !filepath.IsAbs(c.Workspace)) {
		err = errors.New("its format is unknown")
	}
	if err != nil {
		return c, hint.Wrap(fmt.Errorf("%s cannot be read: %w", r.path, err), "remove it")
	}
	return c, nil
}

// Update changes the conversation, which is zero at first, one caller at a time.
func (r Record) Update(ctx context.Context, change func(*Conversation) error) error {
	if err := state.MakeDir(filepath.Dir(r.path)); err != nil {
		return err
	}
	folder, err := lock.Folder(ctx, filepath.Dir(r.path), "another call of the hook")
	if err != nil {
		return err
	}
	defer folder.Close()
	before, err := r.Load()
	if errors.Is(err, fs.ErrNotExist) {
		forgetOld(folder)
	} else if err != nil {
		return err
	}
	c := before
	if err := change(&c); err != nil {
		return err
	}
	if c.Workspace == before.Workspace && c.Folder == before.Folder && c.From == before.From &&
		slices.Equal(c.Args, before.Args) {
		return os.Chtimes(r.path, time.Time{}, time.Now())
	}
	c.Version = conversationVersion
	content, err := json.Marshal(c)
	if err != nil {
		return err
	}
	return state.WriteFile(r.path, content)
}

func forgetOld(folder *os.File) {
	entries, _ := folder.Readdir(0)
	for _, entry := range entries {
		if time.Since(entry.ModTime()) > forgetAfter {
			_ = os.Remove(filepath.Join(folder.Name(), entry.Name()))
		}
	}
}
