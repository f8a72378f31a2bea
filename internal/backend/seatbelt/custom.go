//go:build unix

package seatbelt

import (
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/cordon-sandbox/cordon/internal/base/hint"
	"github.com/cordon-sandbox/cordon/internal/base/paths"
	"github.com/cordon-sandbox/cordon/internal/base/textfile"
	"github.com/cordon-sandbox/cordon/internal/policy"
)

// maxCustom keeps the profile within what a command line holds.
const maxCustom = 256 << 10

// readCustom returns the text of the user's own profile.
func readCustom(path string) (string, error) {
	failed := func(cause error) error { return fmt.Errorf("--seatbelt-profile: %w", cause) }
	text, err := textfile.Read(path, maxCustom)
	if err != nil {
		return "", failed(err)
	}
	if !strings.Contains(text, "version") {
		return "", failed(hint.Wrap(errors.New(path+" is not a Seatbelt profile"), "begin it with (version 1)"))
	}
	return textfile.UnixLines(text), nil
}

// includeCustom gives the user's profile the parameters that Gemini CLI does.
func (g *generator) includeCustom() error {
	const includeSlots = 5
	p := g.policy
	included := g.pathsOf(func(r policy.Rule) bool { return r.Writable && r.Source == policy.User })
	if len(included) > includeSlots {
		return hint.Wrap(fmt.Errorf("a custom Seatbelt profile is given at most %d writable paths, not %d",
			includeSlots, len(included)),
			"name a folder that holds several, or allow them in the file")
	}
	caches := g.pathsOf(func(r policy.Rule) bool {
		return r.Private && r.Path != g.temp && !paths.Within(r.Path, "/dev")
	})
	g.parameters = []string{
		"TARGET_DIR=" + p.Workspace, "TMP_DIR=" + g.temp, "HOME_DIR=" + p.Home,
		"CACHE_DIR=" + append(caches, g.temp)[0],
	}
	for i := range includeSlots {
		path := os.DevNull
		if i < len(included) {
			path = included[i]
		}
		g.parameters = append(g.parameters, fmt.Sprintf("INCLUDE_DIR_%d=%s", i, path))
	}
	g.line(g.custom)
	g.line("; Cordon's own rules follow.")
	// The file has no parameter for --read, or for a person's answers.
	answered := func(r policy.Rule) bool { return r.Source >= policy.Answer }
	readable := g.pathsOf(func(r policy.Rule) bool { return answered(r) || r.Source == policy.User && !r.Writable })
	g.allow("file-read*", each(readable, g.subpath))
	g.allow("file-write*", g.governedBy(func(r policy.Rule) bool { return answered(r) && r.Writable }))
	return nil
}
