package config

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"runtime"
	"slices"

	"github.com/cordon-sandbox/cordon/internal/base/hint"
	"github.com/cordon-sandbox/cordon/internal/base/paths"
	"github.com/cordon-sandbox/cordon/internal/plan/gemini"
)

// IsContainer reports whether a backend is driven by a Docker-compatible command.
func IsContainer(backend string) bool {
	return backend == "docker" || backend == "podman" || backend == "runsc"
}

// HasImage reports whether a backend shows an image's files in place of the host's.
func HasImage(backend string) bool { return backend != "native" && backend != "seatbelt" }

// DefaultBackend is the one that runs when none is named.
func DefaultBackend() string {
	if runtime.GOOS == "darwin" {
		return "seatbelt"
	}
	return "native"
}

// EffectiveBackend is the backend that s names, or the default.
func (s *Settings) EffectiveBackend() string { return cmp.Or(s.Backend, DefaultBackend()) }

// backend is the one that will run, as far as it has been chosen.
func (g *geminiLoader) backend() string {
	return cmp.Or(g.own.Backend, g.merged.Backend, DefaultBackend())
}

func (g *geminiLoader) chooseImage() error {
	if g.own.Image != "" || g.own.Dockerfile != "" {
		g.merged.Image = ""
		return nil
	}
	if g.merged.Image != "" && g.build != gemini.On || cmp.Or(g.own.Backend, g.engine.value) == "lxc" {
		return nil
	}
	before := len(g.ignored)
	f, err := g.trustedFile(geminiDockerfile)
	if f != nil {
		g.merged.Image, g.merged.Dockerfile = "", f.path
	} else if g.build == gemini.On && len(g.ignored) == before {
		g.warn("BUILD_SANDBOX is set, but there is no " + geminiDockerfile + " to build")
	}
	return err
}

func (g *geminiLoader) chooseBackend() (err error) {
	s := &g.merged
	switch engine := g.engine.value; {
	case g.own.Backend != "" || engine == "":
	case IsContainer(engine) || engine == "lxc":
		s.Backend = engine
	case engine == "sandbox-exec":
		s.Backend = "seatbelt"
	case engine != gemini.AnyEngine:
		s.Backend = "docker"
		if s.Engine, err = g.at.program(engine); err != nil {
			return hint.Wrap(fmt.Errorf("%s: there is no command %q", g.engine.where, engine),
				"write true, false, docker, podman, runsc, lxc or sandbox-exec, "+
					"or name a Docker-compatible command on PATH")
		}
	case cmp.Or(s.Image, s.Dockerfile, g.own.Image, g.own.Dockerfile) != "":
		if s.Backend, err = g.installedEngine(); err != nil {
			return err
		}
	}
	if g.backend() == "lxc" && g.own.Image == "" {
		s.Image = cmp.Or(s.Image, "gemini-sandbox")
	}
	if g.backend() == "seatbelt" && g.build == gemini.On {
		return hint.Wrap(errors.New("BUILD_SANDBOX is set, but Seatbelt has no image to build"),
			"unset it, or set GEMINI_SANDBOX=docker")
	}
	return nil
}

func (g *geminiLoader) installedEngine() (string, error) {
	for _, engine := range []string{"docker", "podman"} {
		if _, err := g.at.program(engine); err == nil {
			return engine, nil
		}
	}
	return "", hint.Wrap(
		errors.New("the sandbox in Gemini's settings has an image, but neither docker nor podman is on PATH"),
		"install one, or do without the image: --backend "+g.backend())
}

func (g *geminiLoader) chooseSeatbelt() error {
	name := g.seatbelt.value
	if name == noSeatbelt && g.backend() == "seatbelt" {
		g.sandbox = gemini.Off
	}
	if name == "" || name == noSeatbelt || g.own.Profile != "" {
		return nil
	}
	before := len(g.ignored)
	f, err := g.file(g.home, geminiSeatbelt(name))
	if f == nil && err == nil {
		f, err = g.trustedFile(geminiSeatbelt(name))
	}
	switch {
	case err != nil || len(g.ignored) > before:
		return err
	case f == nil:
		missing := fmt.Errorf("%s: there is no %s in your home folder or the workspace",
			g.seatbelt.where, geminiSeatbelt(name))
		return hint.Wrap(missing, "create it, or name permissive-open, permissive-proxied, restrictive-open, "+
			"restrictive-proxied, strict-open or strict-proxied")
	case g.backend() != "seatbelt":
		g.warn(f.path + " does not apply to the " + g.backend() + " backend, which goes by Cordon's own profile")
	}
	g.merged.SeatbeltProfile = f.path
	return nil
}

func (g *geminiLoader) addDebugger() error {
	if g.FromGemini.Debug = g.debug == gemini.On; !g.FromGemini.Debug {
		return nil
	}
	port := cmp.Or(g.debugPort.value, "9229")
	if _, err := parsePort(port); err != nil {
		return fmt.Errorf("%s: %w", g.debugPort.where, err)
	}
	if !slices.Contains(g.merged.Publish, port) && !slices.Contains(g.own.Publish, port) {
		g.merged.Publish = append(g.merged.Publish, port)
	}
	return nil
}

// addImagePaths brings the workspace's tools into an image, whose variables are not the host's.
func (g *geminiLoader) addImagePaths() {
	workspace := g.at.Workspace
	venv, own := g.host.Env.Get("VIRTUAL_ENV"), filepath.Join(workspace, GeminiVenv)
	if !IsContainer(g.backend()) || !filepath.IsAbs(venv) || !paths.Beneath(paths.Real(venv), workspace) {
		return
	}
	if paths.Real(own) != own {
		g.warn(GeminiVenv + " is reached by a link, so it is not mounted over the virtualenv")
		return
	}
	mode := "ro"
	if g.writesWorkspace() {
		mode = "rw"
	}
	g.FromGemini.Venv = true
	g.merged.Mounts = append(g.merged.Mounts, joinMount(own, paths.Real(venv), mode))
	g.merged.Env = append(g.merged.Env, "VIRTUAL_ENV="+paths.Real(venv))
}
