//go:build unix

package resolve

import (
	"errors"
	"path/filepath"
	"slices"
	"strings"

	"github.com/cordon-sandbox/cordon/internal/base/hint"
	"github.com/cordon-sandbox/cordon/internal/plan/gemini"
	"github.com/cordon-sandbox/cordon/internal/policy"
	"github.com/cordon-sandbox/cordon/internal/proto/backend"
)

const noSandboxWarning = "NO SANDBOX: Gemini's settings turn it off, so the command can do all that you can; " +
	"unset GEMINI_SANDBOX, or give gemini -s"

// geminiArgs are those that Gemini CLI would take its sandbox flags from.
func (r *Request) geminiArgs() []string {
	if r.Options.GeminiArgs == nil && len(r.Args) > 1 && filepath.Base(r.Args[0]) == "gemini" {
		return r.Args[1:]
	}
	return r.Options.GeminiArgs
}

// addGeminiGrants adds what Gemini's settings allow this one command. In a named sandbox that would outlast it.
func (p *Plan) addGeminiGrants(r *Request) {
	s := &p.settings
	for name, grant := range s.FromGemini.Grants {
		if s.Keep || s.Stage || !r.runsOnly(name) {
			continue
		}
		if s.Write = slices.Concat(s.Write, grant.Paths); grant.Network {
			s.Net = string(policy.NetOpen)
		}
	}
}

// runsOnly reports whether the command, or all of its shell line, is the program called name.
func (r *Request) runsOnly(name string) bool {
	if r.Line == nil {
		return len(r.Args) > 0 && r.Args[0] == name
	}
	// Operators, redirections and substitutions are no words, and a line end starts another command.
	line := strings.TrimSpace(*r.Line)
	words, err := gemini.SplitWords(line, func(variable string) (string, bool) { return "$" + variable, true })
	return err == nil && len(words) > 0 && words[0] == name && !strings.Contains(line, "\n")
}

// cannotIgnore is a tier that would show what .geminiignore names, and so must not start.
type cannotIgnore struct{ backend.Backend }

func (c cannotIgnore) Start(backend.Options) (backend.Guest, error) {
	return nil, hint.Wrap(
		errors.New("the "+c.Describe().Tier+" tier cannot hide files inside the workspace, as .geminiignore asks"),
		"see `cordon doctor` for how to get the full tier, or leave them readable: "+
			"set context.fileFiltering.respectGeminiIgnore to false in Gemini's settings.json")
}

// followWorkspace makes the folders that share the workspace's access read-only when it is.
func (p *Plan) followWorkspace() {
	s, shared := &p.settings, p.settings.FromGemini.Shared
	if p.mode.ReadOnly || !s.EffectiveProfile().WritesWorkspace() {
		s.Write = slices.DeleteFunc(slices.Clone(s.Write), func(path string) bool {
			return slices.Contains(shared, path)
		})
		s.Read = slices.Concat(s.Read, shared)
	}
}
