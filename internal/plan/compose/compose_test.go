//go:build unix

package compose

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/cordon-sandbox/cordon/internal/base/paths"
	"github.com/cordon-sandbox/cordon/internal/base/state"
	"github.com/cordon-sandbox/cordon/internal/plan/config"
	"github.com/cordon-sandbox/cordon/internal/policy"
	"github.com/cordon-sandbox/cordon/internal/proto/backend"
)

// world is a throw-away home, with the workspace at ~/work.
type world struct {
	t        *testing.T
	home     string
	env      []string
	settings config.Loaded
	can      backend.Capabilities
	mode     Mode
}

func newWorld(t *testing.T) *world {
	w := &world{t: t, home: paths.Real(t.TempDir()), can: backend.Capabilities{
		HostFiles: true, SharedFiles: true, Watch: true, OptionalWatch: true, PrivateTmp: true, RemapMounts: true,
		HideInWorkspace: true, HostSockets: true,
	}}
	w.settings.Workspace = w.path("~/work")
	w.write("~/work/main.go", 0o644, "package main")
	return w
}

func (w *world) path(text string) string { return strings.ReplaceAll(text, "~", w.home) }

func (w *world) check(err error) {
	w.t.Helper()
	if err != nil {
		w.t.Fatal(err)
	}
}

func (w *world) write(name string, mode os.FileMode, content string) {
	w.check(os.MkdirAll(filepath.Dir(w.path(name)), 0o700))
	w.check(os.WriteFile(w.path(name), []byte(content), mode))
	w.check(os.Chmod(w.path(name), mode))
}

func (w *world) link(name, target string) {
	w.check(os.MkdirAll(filepath.Dir(w.path(name)), 0o700))
	w.check(os.Symlink(w.path(target), w.path(name)))
}

func (w *world) compose() (*Plan, error) {
	env := []string{"HOME=" + w.home}
	for _, variable := range w.env {
		env = append(env, w.path(variable))
	}
	host, err := state.NewHost(env, w.settings.Workspace)
	w.check(err)
	return New(&w.settings, host, backend.Description{Name: "some", Tier: "only", Capabilities: w.can}, w.mode)
}

func (w *world) plan() *Plan {
	w.t.Helper()
	p, err := w.compose()
	w.check(err)
	return p
}

// want requires this outcome for each of the paths in names.
func (w *world) want(op policy.Op, cause policy.Cause, names string) {
	w.t.Helper()
	p := w.plan()
	for name := range strings.FieldsSeq(names) {
		if got := p.Policy.Decide(op, policy.Target{Path: w.path(name)}, p.Repositories()).Cause; got != cause {
			w.t.Errorf("%s %s: got %q, want %q", op, name, got, cause)
		}
	}
}

func TestProfilesSetWhatIsReadAndWritten(t *testing.T) {
	w := newWorld(t)
	w.want(policy.Write, "", "~/work/new")
	w.want(policy.Write, policy.NotGranted, "~/other /etc/new")
	w.want(policy.Read, "", "~/other ~/work/.env")
	w.settings.Profile = string(policy.ReadOnly)
	w.want(policy.Write, policy.NotGranted, "~/work/new")
	w.settings.Profile = string(policy.RestrictiveProxied)
	w.want(policy.Read, policy.Hidden, "~/work/.env")
	w.settings.Profile = string(policy.StrictProxied)
	w.want(policy.Read, policy.NotGranted, "/srv/other")
	w.want(policy.Read, "", "/usr/bin/env ~/work/main.go")
}

func TestWhatABackendCannotEnforceIsAnError(t *testing.T) {
	for named, ask := range map[string]func(*world){
		"--no-watch": func(w *world) { w.settings.NoWatch = true },
		"throw-away": func(w *world) { w.mode.ThrowAway = true },
		"--stage":    func(w *world) { w.mode.Stage = w.path("~/copy") },
		"--socket":   func(w *world) { w.settings.Sockets = []string{w.path("~/socket")} },
		"--mount":    func(w *world) { w.settings.Mounts = []string{w.path("~/work\x00/mnt\x00ro")} },
		"--hide":     func(w *world) { w.settings.Hide = []string{w.path("~/work/*.pem")} },
	} {
		w := newWorld(t)
		w.can = backend.Capabilities{HostFiles: true, Watch: true}
		w.plan()
		ask(w)
		if _, err := w.compose(); err == nil || !strings.Contains(err.Error(), named) ||
			strings.Contains(err.Error(), "the watch") {
			t.Errorf("%s: got %v", named, err)
		}
	}
}

func TestAWorkspaceInsideASecretIsRefused(t *testing.T) {
	w := newWorld(t)
	w.settings.Workspace = w.path("~/.ssh/work")
	if _, err := w.compose(); err == nil || !strings.Contains(err.Error(), "--write ~/.ssh/work") {
		t.Errorf("got %v", err)
	}
	w.settings.Write = []string{w.settings.Workspace}
	w.want(policy.Read, policy.Secret, "~/.ssh/id")
}

func TestAPlantedLinkOpensNoSecret(t *testing.T) {
	w := newWorld(t)
	w.write("~/.ssh/id", 0o600, "dummy")
	w.link("~/work/docs", "~/.ssh")
	w.settings.Read = []string{w.path("~/work/docs")}
	w.want(policy.Read, policy.Secret, "~/.ssh/id")
	w.settings.Read = []string{w.path("~/.ssh")}
	w.want(policy.Read, "", "~/.ssh/id")
}

func TestWhereAProtectedNameLeadsIsProtected(t *testing.T) {
	w := newWorld(t)
	w.link("~/work/mise.toml", "~/work/tools.toml")
	w.link("~/work/.github/hooks", "~/work/scripts")
	w.link("~/.bashrc", "~/work/bashrc")
	w.want(policy.Write, policy.Protected, "~/work/tools.toml ~/work/scripts/a ~/work/bashrc")
}

func TestMountsAloneProtectWhatIsPresent(t *testing.T) {
	w := newWorld(t)
	w.settings.NoWatch = true
	for _, name := range []string{
		"mise.local.toml", "a/opencode.json", ".github/hooks/a.json", ".devcontainer/go/devcontainer.json",
	} {
		w.write("~/work/"+name, 0o644, "")
	}
	protected := w.plan().Policy.Protected
	for _, name := range []string{
		"mise.local.toml", "a/opencode.json", ".github/hooks", ".devcontainer/go/devcontainer.json",
	} {
		if !slices.Contains(protected, w.path("~/work/"+name)) {
			t.Errorf("%s is not in %q", name, protected)
		}
	}
}

func TestEnvironment(t *testing.T) {
	w := newWorld(t)
	w.settings.Env = []string{"PASSED_TOKEN", "SET=here"}
	env, dropped := w.plan().Environment([]string{
		"SSH_AUTH_SOCK=/a", "A_TOKEN=dummy", "PASSED_TOKEN=passed", "SET=there", "GIT_AUTHOR_NAME=Ada",
		"URL=https://ada:dummy@a.test", "GIT_CONFIG_KEY_0=http.extraHeader", "GIT_CONFIG_VALUE_0=Authorization: dummy",
		"HTTPS_PROXY=dummy",
	}, "/dir")
	for _, want := range []string{
		"PASSED_TOKEN=passed", "SET=here", "GIT_AUTHOR_NAME=Ada", "URL=https://a.test", "GIT_CONFIG_VALUE_0=", "PWD=/dir",
		"GIT_CONFIG_KEY_0=http.extraHeader",
	} {
		if !slices.Contains(env, want) {
			t.Errorf("%s is not in %q", want, env)
		}
	}
	wantDropped := []string{"A_TOKEN", "GIT_CONFIG_VALUE_0", "SSH_AUTH_SOCK"}
	if !slices.Equal(dropped, wantDropped) || strings.Contains(strings.Join(env, " "), "dummy") {
		t.Errorf("dropped %q and kept %q", dropped, env)
	}
}
