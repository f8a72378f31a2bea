// Package toolrules reads the lists of tools that a model may or may not call.
package toolrules

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/cordon-sandbox/cordon/internal/policy/shellrules"
)

// Lists say which tools a model may call. An exclusion always wins.
type Lists struct{ exclude, only []Item }

// ParseLists reads the items of --exclude-tool and --only-tool.
func ParseLists(exclude, only []string) (l Lists, err error) {
	parseAll := func(texts []string) (items []Item) {
		for _, text := range texts {
			item, itemErr := ParseItem(text)
			items, err = append(items, item), errors.Join(err, itemErr)
		}
		return items
	}
	l.exclude, l.only = parseAll(exclude), parseAll(only)
	return l, err
}

// Empty reports whether every tool may be called.
func (l Lists) Empty() bool { return len(l.exclude)+len(l.only) == 0 }

// prefixesOf returns what items say of a tool: that they name all of it, or some commands.
func prefixesOf(items []Item, name string) (prefixes [][]string, all bool) {
	for _, item := range items {
		if canonical(item.Name) == canonical(name) {
			prefixes = append(prefixes, item.Prefix)
		}
	}
	return prefixes, slices.ContainsFunc(prefixes, func(prefix []string) bool { return len(prefix) == 0 })
}

// Offers reports whether any call of a tool could pass.
func (l Lists) Offers(name string) bool {
	_, excluded := prefixesOf(l.exclude, name)
	listed, _ := prefixesOf(l.only, name)
	return !excluded && (len(l.only) == 0 || len(listed) > 0)
}

// Check returns why the lists refuse a call and how to allow it, or two empty strings.
func (l Lists) Check(name, line string) (why, fix string) {
	excluded, all := prefixesOf(l.exclude, name)
	if all {
		return "the tool is excluded", "take it out of --exclude-tool"
	}
	for _, prefix := range excluded {
		j, err := shellrules.Judge(line, []shellrules.Rule{{Prefix: prefix, Decision: shellrules.Deny}}, "")
		if err != nil || j.Decision == shellrules.Deny {
			return fmt.Sprintf("the line may run %q, which is excluded", strings.Join(prefix, " ")), "take it out of --exclude-tool"
		}
	}
	switch listed, all := prefixesOf(l.only, name); {
	case all || len(l.only) == 0:
	case len(listed) == 0:
		return "the tool is not among those allowed", "add it to --only-tool"
	case !shellrules.Within(line, listed):
		return "the line runs a command that is not among those allowed", "add its first words to --only-tool, as NAME(PREFIX)"
	}
	return "", ""
}
