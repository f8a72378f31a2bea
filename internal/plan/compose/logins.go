//go:build unix

package compose

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/cordon-sandbox/cordon/internal/base/paths"
	"github.com/cordon-sandbox/cordon/internal/base/secret"
	"github.com/cordon-sandbox/cordon/internal/plan/cleancopy"
	"github.com/cordon-sandbox/cordon/internal/plan/logins"
	"github.com/cordon-sandbox/cordon/internal/policy"
)

// addLogins hides the logins that no list names.
func (c *composer) addLogins() {
	p := c.Policy
	isGrant := func(r policy.Rule) bool { return r.Source != policy.BuiltIn }
	if !c.can.HostFiles && !slices.ContainsFunc(p.Rules, isGrant) {
		return // nothing of the home is in the sandbox
	}
	c.addPointedAt()
	handled := map[string]bool{c.links.Real(c.host.ConfigDir()): true}
	for _, path := range p.Secrets {
		handled[path] = true
	}
	for _, path := range cleancopy.Originals(c.host.Home, c.host.Env.Get) {
		handled[c.links.Real(path)] = true
	}
	search := c.loginSearch(func(path string) bool { return handled[path] || paths.Within(path, p.Workspace) })
	for _, login := range search.Find() {
		// Whoever grants a tool its folder means it to use its state, which is often closed too.
		granted := func(r policy.Rule) bool {
			return r.Source == policy.User && paths.Within(login.Path, r.Path) && paths.Within(r.Path, login.Tool)
		}
		if !paths.Within(p.Workspace, login.Path) && (login.Evidence == secret.Clear ||
			!slices.ContainsFunc(p.Rules, granted) && !c.isPassedIn(login.Path)) {
			c.conceal(login.Path)
		}
	}
}

// isPassedIn reports whether a variable that commands get names path, as SSL_CERT_FILE may.
func (c *composer) isPassedIn(path string) bool {
	return slices.ContainsFunc(c.host.Env, func(variable string) bool {
		name, value, _ := strings.Cut(variable, "=")
		return filepath.IsAbs(value) && !strings.Contains(value, ":") && c.links.Real(value) == path &&
			(!secret.Variable(name, value) || slices.Contains(c.Settings.Env, name))
	})
}

func (c *composer) loginSearch(skip func(string) bool) logins.Search {
	h := c.host
	search := logins.Search{Home: c.Policy.Home, Skip: skip, Folders: c.folders}
	for _, base := range []string{
		h.ConfigHome, h.DataHome, h.StateHome, h.Home + "/.config", h.Home + "/.local/share", h.Home + "/.local/state",
	} {
		if base = c.links.Real(base); base != search.Home && !slices.Contains(search.Bases, base) && !skip(base) {
			search.Bases = append(search.Bases, base)
		}
	}
	// A tool's folder may have been moved by a variable such as TOOL_HOME.
	for _, variable := range h.Env {
		name, value, _ := strings.Cut(variable, "=")
		if strings.HasPrefix(name, "XDG_") || !filepath.IsAbs(value) || paths.Within(value, "/usr") {
			continue
		}
		// Elsewhere such a home is as often that of projects or programs.
		inBase := func(base string) bool { return paths.Within(c.links.Real(value), base) }
		if strings.HasSuffix(name, "_CONFIG_DIR") || strings.HasSuffix(name, "_DATA_DIR") ||
			strings.HasSuffix(name, "_HOME") && (c.inDotFolder(value) || slices.ContainsFunc(search.Bases, inBase)) {
			search.Tools = append(search.Tools, c.links.Real(value))
		}
	}
	return search
}

func (c *composer) inDotFolder(path string) bool {
	return strings.Contains(strings.TrimPrefix(filepath.Clean(path), c.host.Home), "/.")
}

// addPointedAt hides the file that a dropped variable names, as VAULT_TOKEN_FILE does.
func (c *composer) addPointedAt() {
	p := c.Policy
	for _, variable := range c.host.Env {
		name, value, _ := strings.Cut(variable, "=")
		if !filepath.IsAbs(value) || !secret.Variable(name, value) || slices.Contains(c.Settings.Env, name) {
			continue
		}
		info, err := os.Stat(value)
		if err != nil || !info.Mode().IsRegular() || info.Mode()&0o100 != 0 {
			continue
		}
		// What all may read outside the home is the system's, such as its certificates.
		real := c.links.Real(value)
		if (paths.Within(real, p.Home) || info.Mode()&0o004 == 0) && !paths.Within(real, p.Workspace) &&
			filepath.Ext(real) != ".pub" {
			c.conceal(real)
		}
	}
}

// ReadableSecrets searches the home at more length than a start can afford, and
// returns what looks secret although commands may read it, with the workspace's .env files.
func (p *Plan) ReadableSecrets() []string {
	c := &composer{Plan: p, folders: logins.Listings{}}
	search := c.loginSearch(func(path string) bool { return !p.Policy.MayRead(policy.Target{Path: path}).Allowed() })
	search.Thorough = true
	var readable []string
	for _, login := range search.Find() {
		readable = append(readable, login.Path)
	}
	for _, entry := range c.folders.Of(p.Policy.Workspace).Entries {
		if path := paths.Child(p.Policy.Workspace, entry.Name()); policy.IsEnvFile(entry.Name()) && !entry.IsDir() &&
			!search.Skip(path) {
			readable = append(readable, path)
		}
	}
	slices.Sort(readable)
	return slices.Compact(readable)
}

// mayHave returns a test that is false of the relative paths whose first name
// folder surely lacks. One listing costs less than a look for each of a long list.
func (c *composer) mayHave(folder string) func(relative string) bool {
	listing := c.folders.Of(folder)
	present := make(map[string]bool, len(listing.Entries))
	for _, entry := range listing.Entries {
		present[policy.Fold(entry.Name())] = true
	}
	return func(relative string) bool {
		first, _, _ := strings.Cut(relative, "/")
		return !listing.Whole || present[policy.Fold(first)]
	}
}
