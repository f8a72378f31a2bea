//go:build unix

package seatbelt

import (
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/cordon-sandbox/cordon/internal/base/hint"
	"github.com/cordon-sandbox/cordon/internal/base/paths"
	"github.com/cordon-sandbox/cordon/internal/policy"
)

// maxCustom keeps the profile within what a command line holds.
const maxCustom = 256 << 10

// readCustom returns the text of the user's own profile.
func readCustom(path string) (string, error) {
	failed := func(cause error, fix string) (string, error) {
		return "", hint.Wrap(fmt.Errorf("--seatbelt-profile %s: %w", path, cause), fix)
	}
	if info, err := os.Stat(path); err == nil && (!info.Mode().IsRegular() || info.Size() > maxCustom) {
		return failed(errors.New("not a file of at most 256 KiB"), "name a file of Seatbelt rules")
	}
	content, err := os.ReadFile(path)
	if err != nil {
		return failed(errors.Unwrap(err), "name a file of Seatbelt rules")
	}
	text := strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(strings.TrimPrefix(string(content), "\ufeff"))
	switch {
	case strings.Contains(text, "\x00"):
		return failed(errors.New("not UTF-8 text"), "save it as UTF-8")
	case !strings.Contains(text, "version"):
		return failed(errors.New("not a Seatbelt profile"), "begin it with (version 1)")
	}
	return text, nil
}

// includeCustom gives the user's profile the parameters that Gemini CLI does.
func (g *generator) includeCustom() error {
	const includeSlots = 5
	p := g.policy
	included := g.pathsOf(func(r policy.Rule) bool { return r.Writable && r.Source == policy.User })
	if len(included) > includeSlots {
		return hint.Wrap(fmt.Errorf("a custom Seatbelt profile is given at most %d writable paths, not %d", includeSlots, len(included)),
			"name a folder that holds several, or allow them in the file")
	}
	caches := g.pathsOf(func(r policy.Rule) bool { return r.Private && r.Path != g.temp && !paths.Within(r.Path, "/dev") })
	g.parameters = []string{"TARGET_DIR=" + p.Workspace, "TMP_DIR=" + g.temp, "HOME_DIR=" + p.Home, "CACHE_DIR=" + append(caches, g.temp)[0]}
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
	g.allow("file-read*", each(g.pathsOf(func(r policy.Rule) bool { return answered(r) || r.Source == policy.User && !r.Writable }), g.subpath))
	g.allow("file-write*", g.governedBy(func(r policy.Rule) bool { return answered(r) && r.Writable }))
	return nil
}
