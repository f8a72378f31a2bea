//go:build unix

package cordon

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/cordon-sandbox/cordon/internal/ask/guess"
	"github.com/cordon-sandbox/cordon/internal/base/hint"
	"github.com/cordon-sandbox/cordon/internal/base/paths"
	"github.com/cordon-sandbox/cordon/internal/base/state"
)

// image names the system that the agent runs on, and is empty for the host's.
func (r *agentRun) image() string {
	s := r.request.settings
	return cmp.Or(s.Dockerfile, s.Image, r.Adds.Image)
}

func (r *agentRun) onHost() bool {
	_, err := exec.LookPath(r.Kit.Program)
	return err == nil && r.image() == ""
}

// programFolder differs by image, since a package may hold native code.
func (r *agentRun) programFolder() string {
	return filepath.Join(paths.Real(r.request.host.StateDir()), "programs", r.Kit.Name+"-"+state.Key(r.Kit.Package+"\x00"+r.image()))
}

func (r *agentRun) programIn(folder string) string {
	return filepath.Join(folder, "node_modules", ".bin", r.Kit.Program)
}

func (r *agentRun) installed() bool {
	_, err := os.Lstat(r.programFolder())
	return err == nil
}

func (r *agentRun) useInstalled() {
	r.cmd.Args[0] = r.programIn(r.programFolder())
	r.cmd.Options.Read = append(slices.Clip(r.cmd.Options.Read), r.programFolder())
}

// install runs npm in a sandbox of its own. Its workspace is the new folder, so
// that no project's .npmrc or cache has a say in what every project then runs.
func (r *agentRun) install() error {
	if r.installed() {
		return nil
	}
	folder := r.programFolder()
	if err := state.MakeDir(filepath.Dir(folder)); err != nil {
		return err
	}
	fresh, err := os.MkdirTemp(filepath.Dir(folder), "new-")
	if err != nil {
		return err
	}
	defer func() {
		_, _ = state.RemoveTree(fresh), state.RemoveTree(r.request.host.WorkspaceCache(fresh))
	}()
	npm, output := r.installer(fresh), &guess.Tail{}
	npm.Stdout, npm.Stderr = output, output
	r.cmd.hint("the sandbox has no " + r.Kit.Program + ", so " + r.Kit.Package + " is being installed from npm, once")
	if err = npm.Start(); err == nil {
		err = r.await(npm)
	}
	if err == nil {
		_, err = os.Lstat(r.programIn(fresh))
	}
	if err != nil {
		// Not %w: npm's exit status is not the agent's.
		return hint.Wrap(fmt.Errorf("cannot install %s: %s", r.Kit.Package, strings.TrimSpace(err.Error()+"\n"+output.String())),
			"check that Node.js is installed and npm reaches its registry, or install "+r.Kit.Program+" yourself")
	}
	// Another run may have been quicker.
	if err := os.Rename(fresh, folder); err != nil && !r.installed() {
		return err
	}
	return nil
}

func (r *agentRun) installer(folder string) *Cmd {
	s, o := r.request.settings, r.cmd.Options
	npm := CommandContext(r.cmd.ctx, "npm", "install", "--prefix", folder, "--no-audit", "--no-fund", "--no-update-notifier", "--loglevel=error", "--", r.Kit.Package)
	npm.Dir, npm.Env, npm.Foreground, npm.Debug = r.request.dir, r.cmd.Env, r.cmd.Foreground, r.cmd.Debug
	npm.Options = Options{
		Workspace: folder, Write: []string{folder}, AllowRegistries: []string{"npm"}, Ask: "never",
		Backend: s.Backend, Image: cmp.Or(s.Image, r.Adds.Image), Dockerfile: s.Dockerfile, Engine: s.Engine, EngineFlags: o.EngineFlags, ImageUser: s.ImageUser,
		AllowHosts: o.AllowHosts, AddHosts: o.AddHosts, ProxyCommand: s.ProxyCommand,
		Secrets: o.Secrets, SecretFiles: o.SecretFiles, SecretCommands: o.SecretCommands, SecretHeaders: o.SecretHeaders,
	}
	return npm
}

// await waits for npm, which prints nothing off a terminal, and tells that it is still at work.
func (r *agentRun) await(npm *Cmd) error {
	done, began := make(chan error, 1), time.Now()
	go func() { done <- npm.Wait() }()
	for {
		select {
		case err := <-done:
			return err
		case <-time.After(5 * time.Second):
			r.cmd.hint(fmt.Sprintf("still installing %s (%v)", r.Kit.Package, time.Since(began).Round(time.Second)))
		}
	}
}
