package config

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/cordon-sandbox/cordon/internal/base/environ"
	"github.com/cordon-sandbox/cordon/internal/base/hint"
	"github.com/cordon-sandbox/cordon/internal/base/paths"
	"github.com/cordon-sandbox/cordon/internal/base/state"
	"github.com/cordon-sandbox/cordon/internal/plan/gemini"
	"github.com/cordon-sandbox/cordon/internal/policy/shellrules"
)

// Gemini CLI's files, relative to the workspace or the home folder.
const (
	geminiFolder     = ".gemini"
	geminiSettings   = ".gemini/settings.json"
	geminiPaths      = ".gemini/sandboxing.toml"
	geminiRules      = ".gemini/execpolicy.toml"
	geminiGrants     = ".gemini/policies/sandbox.toml"
	geminiDotenv     = ".gemini/.env"
	geminiDockerfile = ".gemini/sandbox.Dockerfile"
	geminiBashrc     = ".gemini/sandbox.bashrc"
	geminiIgnore     = ".geminiignore"
	plainDotenv      = ".env"
	// GeminiVenv is where a container keeps its own copy of the project's virtualenv.
	GeminiVenv = ".gemini/sandbox.venv"
)

func geminiSeatbelt(name string) string { return ".gemini/sandbox-macos-" + name + ".sb" }

// geminiFile is one of Gemini's files that exists.
type geminiFile struct {
	name, path string
	// content is, for a .env file, only the variables that matter here, so that
	// the project's secrets are neither shown nor part of an approval.
	content   []byte
	variables []gemini.Variable
	trusted   bool
}

// readGeminiFile returns nil for a file that is absent, or says nothing.
func readGeminiFile(root, name string, inWorkspace bool) (*geminiFile, error) {
	path := filepath.Join(root, name)
	leadsOut := inWorkspace && LeadsOut(path, root)
	// That name also serves for virtualenvs, password managers' pipes and shared files.
	if name == plainDotenv && (leadsOut || !isRegular(path)) {
		return nil, nil
	}
	if _, err := os.Lstat(path); err == nil && leadsOut {
		return nil, hint.Wrap(fmt.Errorf("%s leads out of the workspace by a link, where it could name a secret", path),
			"put a copy in its place")
	}
	content, err := readFile(path)
	if content == nil || err != nil {
		return nil, err
	}
	f := &geminiFile{name: name, path: path, content: content}
	if filepath.Base(name) != plainDotenv {
		return f, nil
	}
	if f.variables, err = gemini.ParseDotenv(path, content); err != nil {
		return nil, err
	}
	// There, DEBUG is the project's own.
	f.variables = slices.DeleteFunc(f.variables, func(v gemini.Variable) bool {
		return name == plainDotenv && strings.HasPrefix(v.Name, "DEBUG")
	})
	if f.content = nil; len(f.variables) == 0 {
		return nil, nil
	}
	for _, v := range f.variables {
		f.content = fmt.Appendf(f.content, "%s=%q\n", v.Name, v.Value)
	}
	return f, nil
}

func isRegular(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular()
}

// geminiFilesToTrust reads each of a workspace's files that could widen the policy.
func geminiFilesToTrust(workspace string) (files []Approved, err error) {
	names := []string{
		geminiSettings, geminiPaths, geminiRules, geminiDotenv, plainDotenv, geminiDockerfile, geminiBashrc,
	}
	const maxProfiles = 32
	most := len(names) + maxProfiles
	entries, _ := os.ReadDir(filepath.Join(workspace, geminiFolder))
	for _, entry := range entries {
		name := geminiFolder + "/" + entry.Name()
		if matched, _ := filepath.Match(geminiSeatbelt("*"), name); matched {
			names = append(names, name)
		}
	}
	if len(names) > most {
		cause := fmt.Errorf("%s has more than %d Seatbelt profiles",
			filepath.Join(workspace, geminiFolder), maxProfiles)
		return nil, hint.Wrap(cause, "remove those that are not needed")
	}
	for _, name := range names {
		f, err := readGeminiFile(workspace, name, true)
		if f != nil {
			files = append(files, Approved{name, f.content})
			_, err = f.layer(nil, nil)
		}
		if err != nil {
			return nil, err
		}
	}
	return files, nil
}

// layer parses the file. A .env file leaves out the variables in shadowed.
func (f *geminiFile) layer(shadowed map[string]bool, env environ.Env) (l *geminiLayer, err error) {
	l = &geminiLayer{name: f.name, trusted: f.trusted, env: env}
	l.where = func(Key, int) string { return f.path }
	switch f.name {
	case geminiSettings:
		err = l.readSettings(f)
	case geminiPaths:
		l.shared, err = gemini.ParseAllowedPaths(f.path, f.content)
	case geminiRules:
		l.Rules, err = parseGeminiRules(f)
	case geminiDotenv, plainDotenv:
		err = l.readVariables(f.path, f.variables, shadowed)
	}
	return l, err
}

func parseGeminiRules(f *geminiFile) ([]shellrules.Rule, error) {
	parsed, err := parseFile(f.path, f.content)
	if i := slices.IndexFunc(Keys(), func(k Key) bool { return k.given(&parsed.Settings) }); err == nil && i >= 0 {
		err = hint.Wrap(errors.New(parsed.where(Keys()[i], 0)+": this file holds only [[rules]]"),
			"move the key to "+WorkspaceFile)
	}
	return parsed.Rules, err
}

func (l *geminiLayer) readSettings(f *geminiFile) error {
	s, err := gemini.ParseSettings(f.path, f.content, l.lookup())
	l.sandbox, l.respectIgnore = s.Sandbox, s.RespectIgnore
	l.engine = placed{s.Engine, fmt.Sprintf("%s:%d: sandbox", f.path, s.EngineLine)}
	l.Image, l.ExcludeTools, l.OnlyTools = s.Image, s.ExcludeTools, s.CoreTools
	l.allowed, l.shared = s.AllowedPaths, s.IncludeDirectories
	l.Net = [...]string{gemini.Unset: "", gemini.On: "open", gemini.Off: "allowlist"}[s.Network]
	l.where = func(k Key, _ int) string {
		if k.Name == "image" {
			return fmt.Sprintf("%s:%d: image", f.path, s.ImageLine)
		}
		return f.path
	}
	return err
}

// geminiHome is the folder that holds the user's .gemini.
func geminiHome(host state.Host, dir string) string {
	return paths.Absolute(cmp.Or(host.Env.Get("GEMINI_CLI_HOME"), host.Home), dir, host.Home)
}
