package config

import (
	"errors"
	"os"
	"path/filepath"
	"slices"

	"github.com/cordon-sandbox/cordon/internal/base/hint"
	"github.com/cordon-sandbox/cordon/internal/base/paths"
	"github.com/cordon-sandbox/cordon/internal/plan/gemini"
	"github.com/cordon-sandbox/cordon/internal/policy"
)

func (g *geminiLoader) writesWorkspace() bool {
	all := g.own.Over(g.merged)
	return all.EffectiveProfile().WritesWorkspace()
}

// usable leaves out, as Gemini does, the paths that are absent or hold the user's home or logins.
func (g *geminiLoader) usable(written []string) (found []string) {
	for _, text := range written {
		path, err := g.at.writable(text)
		if cause, hinted := errors.AsType[*hint.Error](err); hinted {
			g.note("a path in Gemini's settings is skipped: " + cause.Cause.Error())
		} else if real := paths.Real(path); paths.Within(paths.Real(g.at.Home), real) ||
			paths.Within(real, paths.Real(filepath.Join(g.home, geminiFolder))) {
			g.note("a path in Gemini's settings is skipped: " + path + " holds your home folder or Gemini's logins")
		} else if paths.Real(path) != g.at.Workspace {
			found = append(found, path)
		}
	}
	return found
}

func (g *geminiLoader) addPaths() error {
	shared, allowed := g.usable(g.shared), g.usable(g.allowed)
	if HasImage(g.backend()) {
		g.merged.Read = allowed
	} else {
		shared = append(shared, allowed...)
	}
	if !g.writesWorkspace() {
		g.merged.Read = append(g.merged.Read, shared...)
		return nil
	}
	g.merged.Write = shared
	g.FromGemini.Shared = slices.DeleteFunc(slices.Clone(shared), func(path string) bool {
		return slices.Contains(g.own.Write, path)
	})
	return nil
}

func (g *geminiLoader) addIgnore() error {
	if g.respectIgnore == gemini.Off {
		return nil
	}
	f, err := g.file(g.at.Workspace, geminiIgnore)
	if f == nil {
		return err
	}
	lines, err := gemini.ParseIgnore(f.path, f.content)
	for _, glob := range lines.Globs(os.DirFS(g.at.Workspace)) {
		g.merged.Hide = append(g.merged.Hide, policy.EscapeGlob(g.at.Workspace)+"/"+glob)
	}
	g.FromGemini.Ignores = len(g.merged.Hide) > 0
	return err
}

func (g *geminiLoader) addBashrc() error {
	f, err := g.trustedFile(geminiBashrc)
	if f == nil {
		return err
	}
	text, err := gemini.PlainText(f.path, f.content)
	if g.FromGemini.Bashrc = f.path; text != string(f.content) {
		g.FromGemini.BashrcText = text + "\n"
	}
	return err
}

func (g *geminiLoader) addGrants() error {
	f, err := g.file(g.home, geminiGrants)
	if f == nil || !f.trusted {
		return err
	}
	grants, err := gemini.ParseGrants(f.path, f.content)
	mayOpen := g.own.Net == "" && g.own.Profile == "" && !g.own.Over(g.merged).filtersNetwork()
	for name, grant := range grants {
		grants[name] = gemini.Grant{Paths: g.usable(grant.Paths), Network: grant.Network && mayOpen}
	}
	slices.Sort(g.FromGemini.Notes)
	g.FromGemini.Grants = grants
	return err
}
