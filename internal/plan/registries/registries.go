// Package registries finds the hosts that a package manager downloads from. It
// reads the manager's own configuration, so mirrors work, and runs no program.
package registries

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"path/filepath"
	"slices"
	"strings"

	"github.com/cordon-sandbox/cordon/internal/base/hint"
	"github.com/cordon-sandbox/cordon/internal/base/paths"
	"github.com/cordon-sandbox/cordon/internal/plan/cleancopy"
	"github.com/cordon-sandbox/cordon/internal/policy/hosts"
)

// Names returns the package managers that Hosts knows.
func Names() []string { return []string{"npm", "go", "pip", "cargo", "maven", "nuget", "rubygems"} }

// Hosts returns allow-list rules for the named package manager. Files in the
// workspace count only if trustWorkspace, as a sandbox can write them.
func Hosts(name, home, workspace string, trustWorkspace bool, getenv func(string) string) ([]string, error) {
	m := machine{home: home, workspace: workspace, trusted: trustWorkspace, getenv: getenv}
	var sources []string
	var err error
	switch strings.ToLower(name) {
	case "npm":
		sources, err = m.bun()
		sources = slices.Concat(sources, m.npm(), m.yarn(), m.pnpm())
	case "go":
		sources = m.golang()
	case "pip":
		sources, err = m.uv()
		sources = append(sources, m.pip()...)
	case "cargo":
		sources, err = m.cargo()
	case "maven":
		sources, err = m.maven()
	case "nuget":
		sources, err = m.nuget()
	case "rubygems":
		sources = m.rubygems()
	default:
		return nil, hint.Wrap(fmt.Errorf("unknown registry %q", name), "choose from "+strings.Join(Names(), ", "))
	}
	if err != nil {
		return nil, err
	}
	var rules []string
	for _, source := range sources {
		rule, err := ruleFor(source)
		if err != nil {
			return nil, fmt.Errorf("the configuration of %s: %w", name, err)
		}
		if rule != "" {
			rules = append(append(rules, rule), companions(rule)...)
		}
	}
	slices.Sort(rules)
	return slices.Compact(rules), nil
}

// ruleFor returns the rule for a URL, or "" for a source on the local disk.
func ruleFor(source string) (string, error) {
	scheme, _, remote := strings.Cut(strings.ToLower(source), "://")
	if !remote || strings.HasSuffix(scheme, "file") {
		return "", nil
	}
	// A URL names one host, so a wildcard in it must not become a rule. The
	// error quotes nothing, because these URLs often hold tokens.
	e, err := hosts.ParseEndpoint(source, 443)
	if _, parseErr := url.Parse(source); err != nil || parseErr != nil && !strings.Contains(source, "$") {
		return "", hint.Wrap(errors.New("a registry's URL is malformed"), "mend it, or name the host with --allow-host")
	}
	if _, literal := e.Addr(); !literal && !e.IsLocal() && (e.Port == 80 || e.Port == 443) {
		return e.Host, nil
	}
	return e.String(), nil
}

// companions returns the hosts to which a public registry sends its clients.
func companions(host string) []string {
	switch host {
	case "registry.npmjs.org":
		return []string{"registry.yarnpkg.com"}
	case "pypi.org":
		return []string{"files.pythonhosted.org"}
	case "pypi.python.org":
		return []string{"pypi.org", "files.pythonhosted.org"}
	case "test.pypi.org":
		return []string{"test-files.pythonhosted.org"}
	case "index.crates.io":
		return []string{"static.crates.io"}
	case "repo.maven.apache.org":
		return []string{"repo1.maven.org"}
	case "rubygems.org":
		return []string{"index.rubygems.org"}
	}
	return nil
}

// machine is where configuration is found.
type machine struct {
	home, workspace string
	trusted         bool
	getenv          func(string) string
}

// read returns the text of a file, or "" if there is none that counts.
func (m machine) read(path ...string) string {
	file := filepath.Join(path...)
	if path[0] == "" || !filepath.IsAbs(file) || !m.trusted && m.inWorkspace(file) {
		return ""
	}
	text, _ := cleancopy.ReadText(file)
	return text
}

// readProject returns the text of one of the workspace's own files.
func (m machine) readProject(path ...string) string {
	if !m.trusted {
		return ""
	}
	return m.read(m.workspace, filepath.Join(path...))
}

// inWorkspace catches a variable or a link that leads into the workspace, or through it.
func (m machine) inWorkspace(file string) bool {
	if m.workspace == "" {
		return false
	}
	var resolver paths.Resolver
	root, real := paths.Real(m.workspace), resolver.Real(file)
	return slices.ContainsFunc(append(resolver.Links, real), func(path string) bool { return paths.Within(path, root) })
}

// projectFolders returns the workspace and the folders above it, the nearest first. Those above
// deserve no more trust than it does: they may be the rest of its repository, or /tmp.
func (m machine) projectFolders() (dirs []string) {
	if !m.trusted {
		return nil
	}
	for dir := m.workspace; filepath.IsAbs(dir) && dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		dirs = append(dirs, dir)
	}
	return dirs
}

func (m machine) configHome() string {
	return cmp.Or(m.getenv("XDG_CONFIG_HOME"), filepath.Join(m.home, ".config"))
}

// installPrefix returns the folder above the bin folder that holds program.
func (m machine) installPrefix(program string) string {
	for _, dir := range filepath.SplitList(m.getenv("PATH")) {
		path := filepath.Join(dir, program)
		file, err := filepath.EvalSymlinks(path)
		if err == nil && filepath.IsAbs(dir) && (m.trusted || !m.inWorkspace(path)) {
			return filepath.Dir(filepath.Dir(file))
		}
	}
	return ""
}
