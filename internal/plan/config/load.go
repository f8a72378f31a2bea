package config

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"reflect"
	"strings"

	"github.com/cordon-sandbox/cordon/internal/base/environ"
	"github.com/cordon-sandbox/cordon/internal/base/hint"
	"github.com/cordon-sandbox/cordon/internal/base/paths"
	"github.com/cordon-sandbox/cordon/internal/base/state"
	"github.com/cordon-sandbox/cordon/internal/policy/shellrules"
)

// WorkspaceFile is a workspace's config, relative to it.
const WorkspaceFile = ".cordon/config.toml"

// Loaded is the settings of all sources, checked and merged.
type Loaded struct {
	Settings
	// Files lists the config files that were read.
	Files []string
	// Ignored lists the keys of an untrusted workspace config that would widen the policy.
	Ignored []string
	// UntrustedRules are that config's command rules, which can only make a line's treatment stricter.
	UntrustedRules []shellrules.Rule
	// ShellReadOnly and ShellWritable say how a shell line that no rule covers
	// starts, where Gemini CLI's --approval-mode has said. At most one is set.
	ShellReadOnly, ShellWritable bool
	FromGemini                   FromGemini
}

// Load merges flags with the environment and the config files, strongest
// first, and then with Gemini CLI's settings if those are asked for.
// Relative paths in flags and variables start at dir, and those in files at the workspace.
func Load(flags Settings, dir string, host state.Host) (*Loaded, error) {
	workspace, err := Workspace(flags.Workspace, dir, host)
	if err != nil {
		return nil, err
	}
	typed, written := placeAt(dir, workspace, host), placeAt(workspace, workspace, host)
	loaded := &Loaded{}

	user, _, err := loaded.read(filepath.Join(host.ConfigDir(), "config.toml"))
	if err = cmp.Or(err, user.check(written)); err != nil {
		return nil, err
	}
	variables, err := fromEnvironment(host.Env)
	if err = cmp.Or(err, variables.check(typed)); err != nil {
		return nil, err
	}
	given := fromFlags(flags)
	if err := given.check(typed); err != nil {
		return nil, err
	}
	project, content, err := loaded.read(filepath.Join(workspace, WorkspaceFile))
	if err != nil {
		return nil, err
	}
	var untrusted Settings
	distrusted := content != nil && !isTrusted(host, workspace, WorkspaceFile, content)
	if distrusted {
		untrusted, project.Settings = project.Settings, Settings{}
	}
	if err := project.check(written); err != nil {
		return nil, err
	}
	own := func() Settings { return given.over(variables.over(project.over(user.Settings))) }
	var fromGemini Settings
	if loaded.Settings = own(); loaded.Gemini {
		if fromGemini, err = loaded.loadGemini(loaded.Settings, typed, host); err != nil {
			return nil, err
		}
	}
	if distrusted {
		loaded.UntrustedRules = append(loaded.UntrustedRules, untrusted.Rules...)
		if project.Settings, loaded.Ignored = narrowing(untrusted, loaded.Over(fromGemini)); widensProfile(untrusted.Rules) {
			loaded.Ignored = append(loaded.Ignored, "the wider profiles in rules")
		}
		if err := project.check(written); err != nil {
			return nil, err
		}
		loaded.Settings = own()
	}
	if loaded.Gemini {
		loaded.keepSandbox(loaded.Settings)
		loaded.Settings = given.over(variables.over(project.over(user.over(fromGemini))))
	}
	loaded.Workspace = workspace
	return loaded, nil
}

func fromFlags(flags Settings) source {
	return source{Settings: flags, where: func(k Key, _ int) string { return "--" + k.Flag }}
}

// Check cleans flags alone, for a sandbox that already has its settings.
func Check(flags Settings, workspace string, host state.Host) (Settings, error) {
	if reflect.ValueOf(flags).IsZero() {
		return flags, nil
	}
	given := fromFlags(flags)
	err := given.check(placeAt(cmp.Or(host.Dir, workspace), workspace, host))
	return given.Settings, err
}

func (l *Loaded) read(path string) (source, []byte, error) {
	content, err := readFile(path)
	if content == nil || err != nil {
		return source{}, nil, err
	}
	l.Files = append(l.Files, path)
	parsed, err := parseFile(path, content)
	return parsed, content, err
}

// over merges s with what weaker sources ask for.
func (s *source) over(weaker Settings) Settings {
	for _, k := range s.off {
		_ = k.Set(&weaker, "false")
	}
	return s.Over(weaker)
}

// set reads one value, and remembers a switch that is turned off.
func (s *source) set(k Key, text string) error {
	err := k.Set(&s.Settings, text)
	if err == nil && k.Switch && !k.given(&s.Settings) {
		s.off = append(s.off, k)
	}
	return err
}

func (s *source) check(at Place) error {
	if len(s.Rules) > MaxItems {
		return fmt.Errorf("command rules: %w", errTooMany)
	}
	for _, k := range Keys() {
		if !k.given(&s.Settings) {
			continue
		}
		if err := k.check(&s.Settings, at); err != nil {
			index := 0
			if item, found := errors.AsType[*itemError](err); found {
				index = item.index
			}
			return fmt.Errorf("%s: %w", s.where(k, index), err)
		}
	}
	return nil
}

// narrowing keeps the settings that allow no more than base, and names the rest.
func narrowing(all, base Settings) (kept Settings, ignored []string) {
	for _, k := range Keys() {
		switch {
		case !k.given(&all):
		case k.narrows != nil && k.narrows(&all, &base):
			k.merge(&kept, &all)
		default:
			ignored = append(ignored, k.Name)
		}
	}
	return kept, ignored
}

func fromEnvironment(env environ.Env) (source, error) {
	s := source{where: func(k Key, _ int) string { return k.Variable() }}
	for _, k := range Keys() {
		items := []string{env.Get(k.Variable())}
		if k.List {
			items = strings.Split(items[0], k.separator)
		}
		for _, item := range items {
			if strings.TrimSpace(item) == "" {
				continue
			}
			if err := s.set(k, item); err != nil {
				return source{}, fmt.Errorf("%s: %w", k.Variable(), err)
			}
		}
	}
	return s, nil
}

// Workspace returns the real path of the workspace that given names, or of the
// one in CORDON_WORKSPACE, or of dir.
func Workspace(given, dir string, host state.Host) (string, error) {
	path, info, err := Place{Base: dir, Home: host.Home}.stat(cmp.Or(given, host.Env.Get("CORDON_WORKSPACE"), dir))
	if err != nil {
		return "", fmt.Errorf("the workspace: %w", err)
	}
	const fix = "run Cordon in a project's folder, or name one with -C"
	switch workspace, home := paths.Real(path), paths.Real(host.Home); {
	case !info.IsDir():
		return "", hint.Wrap(fmt.Errorf("the workspace %q is not a folder", path), fix)
	case workspace == "/":
		return "", hint.Wrap(errors.New("the workspace is /, the whole machine"), fix)
	case paths.Within(home, workspace):
		return "", hint.Wrap(fmt.Errorf("the workspace %q is your home folder, or holds it", path), fix)
	case paths.Within(workspace, "/proc") || paths.Within(workspace, "/sys") || workspace == "/dev":
		return "", hint.Wrap(fmt.Errorf("the workspace %q belongs to the kernel", path), fix)
	default:
		return workspace, nil
	}
}
