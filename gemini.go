//go:build unix

package cordon

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/cordon-sandbox/cordon/internal/backend/native"
	"github.com/cordon-sandbox/cordon/internal/base/hint"
	"github.com/cordon-sandbox/cordon/internal/plan/config"
	"github.com/cordon-sandbox/cordon/internal/plan/gemini"
	"github.com/cordon-sandbox/cordon/internal/policy"
	"github.com/cordon-sandbox/cordon/internal/proto/backend"
)

const noSandboxWarning = "NO SANDBOX: Gemini's settings turn it off, so the command can do all that you can; unset GEMINI_SANDBOX, or give gemini -s"

// fitGemini adds what Gemini's settings say about this one command.
func (r *request) fitGemini(c *Cmd) error {
	if !r.settings.Gemini || c.in != nil || len(c.Args) == 0 {
		return nil
	}
	if options := c.Options; options.GeminiArgs == nil && len(c.Args) > 1 && filepath.Base(c.Args[0]) == "gemini" {
		options.GeminiArgs = c.Args[1:]
		dir, err := startingDir(c.Dir)
		if err != nil {
			return err
		}
		if r.settings, err = config.Load(config.Settings(options), dir, r.host); err != nil {
			return err
		}
		if err := r.complete(os.Getenv(native.TierVariable)); err != nil {
			return err
		}
	}
	s := r.settings
	s.FromGemini.NoSandbox = s.FromGemini.NoSandbox && !c.throwAway
	for name, grant := range s.FromGemini.Grants {
		// In a kept sandbox the grant would outlast its command.
		if s.Keep || !c.runsOnly(name) {
			continue
		}
		if s.Write = append(s.Write, grant.Paths...); grant.Network {
			s.Net = string(policy.NetOpen)
		}
	}
	for i, tier := range r.tiers {
		if s.FromGemini.Ignores && !tier.Describe().Capabilities.HideInWorkspace {
			r.tiers[i] = cannotIgnore{tier}
		}
	}
	return nil
}

// runsOnly reports whether the command, or all of its shell line, is the program called name.
func (c *Cmd) runsOnly(name string) bool {
	if c.line == nil {
		return c.Args[0] == name
	}
	// Operators, redirections and substitutions are no words, and a line end starts another command.
	line := strings.TrimSpace(*c.line)
	words, err := gemini.SplitWords(line, func(variable string) (string, bool) { return "$" + variable, true })
	return err == nil && len(words) > 0 && words[0] == name && !strings.Contains(line, "\n")
}

// cannotIgnore is a tier that would show what .geminiignore names, and so must not start.
type cannotIgnore struct{ backend.Backend }

func (c cannotIgnore) Start(backend.Options) (backend.Guest, error) {
	return nil, hint.Wrap(errors.New("the "+c.Describe().Tier+" tier cannot hide files inside the workspace, as .geminiignore asks"),
		"see `cordon doctor` for how to get the full tier, or leave them readable: set context.fileFiltering.respectGeminiIgnore to false in Gemini's settings.json")
}

// followWorkspace makes the folders that share the workspace's access read-only when it is.
func (r *request) followWorkspace() {
	if s := r.settings; r.mode.ReadOnly || !s.EffectiveProfile().WritesWorkspace() {
		s.Write = slices.DeleteFunc(s.Write, func(path string) bool { return slices.Contains(s.FromGemini.Shared, path) })
		s.Read = append(s.Read, s.FromGemini.Shared...)
	}
}

// prepareGemini says what the user must know of Gemini's settings, and makes the folder that they mount.
func (r *run) prepareGemini() error {
	if err := r.fitGemini(r.cmd); err != nil || r.cmd.in != nil {
		return err
	}
	from := r.settings.FromGemini
	said := from.Warnings
	if from.Debug {
		said = slices.Concat(said, from.Notes, []string{"DEBUG is set; Gemini's settings came from: " + strings.Join(append([]string{"the environment"}, from.Files...), ", ")})
	}
	for _, warning := range said {
		r.cmd.warn(warning)
	}
	if !from.Venv {
		return nil
	}
	workspace, err := os.OpenRoot(r.settings.Workspace)
	if err != nil {
		return err
	}
	defer workspace.Close()
	return workspace.MkdirAll(config.GeminiVenv, 0o755)
}

// afterGeminiSetUp returns a command line that sets up the shell as Gemini's
// sandbox does, and then becomes args. No argument is ever read as shell code.
func afterGeminiSetUp(from config.FromGemini, args []string) []string {
	if from.Bashrc != "" {
		const script = `readonly -a cordon_command=("${@:2}"); cordon_text=$1; set --
if [ -n "$cordon_text" ]; then . <(printf %s "$cordon_text"); else . "$0"; fi
exec -- "${cordon_command[@]}"`
		args = append([]string{"bash", "--norc", "-c", script, from.Bashrc, from.BashrcText}, args...)
	}
	return args
}

// withSandboxName sets the variable by which Gemini CLI knows not to start a sandbox of its own.
func withSandboxName(env []string, name string) []string {
	others := slices.DeleteFunc(slices.Clone(env), func(variable string) bool { return strings.HasPrefix(variable, "SANDBOX=") })
	return append(others, "SANDBOX="+name)
}
