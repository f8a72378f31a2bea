package config

import (
	"os"
	"path/filepath"
	"slices"

	"github.com/cordon-sandbox/cordon/internal/base/paths"
	"github.com/cordon-sandbox/cordon/internal/base/state"
	"github.com/cordon-sandbox/cordon/internal/policy/gitrepo"
)

// project is the config of the workspace, or of a folder above it in its repository.
type project struct {
	source
	at Place
	// untrusted has the file's settings if they may only narrow the policy. The source then has those that do.
	untrusted *Settings
}

// projectFolders returns the folders whose config holds in workspace, outermost first. The search goes on
// to the outermost repository, since a command could make one nearer in order to be rid of a config.
func projectFolders(workspace string, host state.Host) []string {
	folders, inRepository, home := []string{workspace}, 1, paths.Real(host.Home)
	for folder := filepath.Dir(workspace); !paths.Within(home, folder); folder = filepath.Dir(folder) {
		folders = append(folders, folder)
		git := filepath.Join(folder, ".git")
		if _, err := os.Lstat(git); err == nil && gitrepo.IsOwn(git) {
			inRepository = len(folders)
		}
	}
	slices.Reverse(folders[:inRepository])
	return folders[:inRepository]
}

func projectPlace(folder, workspace string, host state.Host) Place {
	at := placeAt(folder, workspace, host)
	at.Project = folder
	return at
}

func (l *Loaded) readProjects(workspace string, host state.Host) (projects []*project, err error) {
	for _, folder := range projectFolders(workspace, host) {
		parsed, content, err := l.read(filepath.Join(folder, WorkspaceFile))
		if err != nil {
			return nil, err
		} else if content == nil {
			continue
		}
		p := &project{source: parsed, at: projectPlace(folder, workspace, host)}
		if !isTrusted(host, folder, WorkspaceFile, content) {
			p.untrusted, p.Settings = &parsed.Settings, Settings{}
		}
		if err := p.check(p.at); err != nil {
			return nil, err
		}
		projects = append(projects, p)
	}
	return projects, nil
}

// admitUntrusted gives p those of its untrusted settings that allow no more than base.
func (l *Loaded) admitUntrusted(p *project, base Settings) error {
	if p.untrusted == nil {
		return nil
	}
	var ignored []string
	p.Settings, ignored = narrowing(*p.untrusted, base)
	if widensProfile(p.untrusted.Rules) {
		ignored = append(ignored, "the wider profiles in rules")
	}
	l.Ignored, l.UntrustedRules = append(l.Ignored, ignored...), append(l.UntrustedRules, p.untrusted.Rules...)
	return p.check(p.at)
}
