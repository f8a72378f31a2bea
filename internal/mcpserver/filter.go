//go:build unix

package mcpserver

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/cordon-sandbox/cordon/internal/shellrules"
)

// toolItem is NAME or NAME(PREFIX), from --exclude-tool or --only-tool.
type toolItem struct {
	name   string
	prefix []string
}

// fold makes WriteFile and write_file the same, and each name for the shell.
func fold(name string) string {
	name = strings.ToLower(strings.ReplaceAll(strings.TrimSpace(name), "_", ""))
	if name == "shelltool" || name == "shell" || name == "bash" {
		return "runshellcommand"
	}
	return name
}

func parseItems(lists []string) (items []toolItem) {
	for _, list := range lists {
		inside := false
		for _, text := range strings.FieldsFunc(list, func(c rune) bool {
			inside = c == '(' || inside && c != ')'
			return c == ',' && !inside
		}) {
			name, prefix, _ := strings.Cut(strings.TrimSpace(text), "(")
			items = append(items, toolItem{fold(name), strings.Fields(strings.TrimSuffix(prefix, ")"))})
		}
	}
	return items
}

// prefixesFor reports whether lists name all of tool, and else which of its commands.
func prefixesFor(lists []string, tool string) (whole bool, prefixes [][]string) {
	for _, item := range parseItems(lists) {
		if item.name != fold(tool) {
			continue
		}
		if len(item.prefix) == 0 || tool != shellTool {
			return true, nil
		}
		prefixes = append(prefixes, item.prefix)
	}
	return false, prefixes
}

func (s *server) offers(tool string) bool {
	excluded, _ := prefixesFor(s.settings.ExcludeTools, tool)
	if slices.Contains([]string{readJobTool, endJobTool}, tool) {
		return !excluded && s.offers(shellTool)
	}
	named, prefixes := prefixesFor(s.settings.OnlyTools, tool)
	return !excluded && (len(s.settings.OnlyTools) == 0 || named || len(prefixes) > 0)
}

// admitLine applies the items that name only some shell commands.
func (s *server) admitLine(line string) error {
	_, excluded := prefixesFor(s.settings.ExcludeTools, shellTool)
	_, only := prefixesFor(s.settings.OnlyTools, shellTool)
	var denying, allowing []shellrules.Rule
	for _, prefix := range excluded {
		denying = append(denying, shellrules.Rule{Prefix: prefix, Decision: shellrules.Deny})
	}
	for _, prefix := range only {
		allowing = append(allowing, shellrules.Rule{Prefix: prefix, Profile: shellrules.WorkspaceWrite})
	}
	if len(denying) > 0 {
		if j, err := shellrules.Judge(line, denying, ""); err != nil || j.Decision == shellrules.Deny {
			return errors.Join(errors.New("the user has excluded a command in this line"), err)
		}
	}
	if len(allowing) > 0 {
		// A line gets a rule's profile only if each of its commands matches one.
		if j, err := shellrules.Judge(line, allowing, shellrules.ReadOnly); err != nil || j.Profile == shellrules.ReadOnly {
			return errors.Join(fmt.Errorf("the user allows only commands that start with one of %q", only), err)
		}
	}
	return nil
}
