package config

import (
	"errors"
	"fmt"
	"strings"

	"github.com/pelletier/go-toml/v2/unstable"

	"github.com/cordon-sandbox/cordon/internal/base/hint"
	"github.com/cordon-sandbox/cordon/internal/policy/shellrules"
)

// rulesKey names the table of command rules.
const rulesKey = "rules"

// beginRule starts a [[rules]] entry.
func (r *fileReader) beginRule(line int) error {
	if len(r.settings.Rules) >= MaxItems {
		return r.at(line, fmt.Errorf("rules: %w", errTooMany))
	}
	r.settings.Rules = append(r.settings.Rules, shellrules.Rule{})
	r.lines[rulesKey] = append(r.lines[rulesKey], line)
	return nil
}

// readInlineRules reads rules = [{...}, ...].
func (r *fileReader) readInlineRules(list *unstable.Node, line int) error {
	notTables := r.at(line, hint.Wrap(errors.New("rules: expected tables"), "start each rule with a [[rules]] line"))
	if list.Kind != unstable.Array {
		return notTables
	}
	for tables := list.Children(); tables.Next(); {
		if tables.Node().Kind != unstable.InlineTable {
			return notTables
		}
		if err := r.beginRule(line); err != nil {
			return err
		}
		for fields := tables.Node().Children(); fields.Next(); {
			if err := r.readRuleField(fields.Node()); err != nil {
				return err
			}
		}
	}
	return nil
}

func (r *fileReader) readRuleField(field *unstable.Node) (err error) {
	rule := &r.settings.Rules[len(r.settings.Rules)-1]
	name, line := r.name(field)
	value := field.Value()
	if (name == "profile" || name == "decision") && value.Kind != unstable.String {
		return r.at(line, hint.Wrap(errors.New(name+": expected one string"), "write it like "+name+` = "..."`))
	}
	// An empty value would pass for none, and a rule with no decision allows.
	if (name == "profile" || name == "decision") && len(value.Data) == 0 {
		return r.at(line, hint.Wrap(errors.New(name+": the value is empty"), "give it a value, or remove the line"))
	}
	switch name {
	case "prefix":
		rule.Prefix, err = readWords(value)
	case "profile":
		rule.Profile, err = shellrules.ParseProfile(string(value.Data))
	case "decision":
		rule.Decision, err = shellrules.ParseDecision(string(value.Data))
	default:
		err = hint.Wrap(fmt.Errorf("unknown key %q in a rule", name),
			"a rule has prefix, profile and decision; other keys go above the first [[rules]]")
	}
	if err != nil {
		return r.at(line, err)
	}
	return nil
}

// readWords reads ["git", "push"], and takes "git push" for the same.
func readWords(value *unstable.Node) ([]string, error) {
	if value.Kind == unstable.String {
		return strings.Fields(string(value.Data)), nil
	}
	var words []string
	for items := value.Children(); value.Kind == unstable.Array && items.Next(); {
		if items.Node().Kind != unstable.String {
			return nil, errNoPrefix
		}
		words = append(words, string(items.Node().Data))
	}
	return prefixOf(words), nil
}

// prefixOf takes "git push" in one piece for the two words.
func prefixOf(written []string) (words []string) {
	if len(written) == 1 {
		return strings.Fields(written[0])
	}
	for _, word := range written {
		words = append(words, strings.TrimSpace(word))
	}
	return words
}

var errNoPrefix = hint.Wrap(errors.New("a rule needs a prefix of one or more words"),
	`write it like prefix = ["git", "push"]`)

func (r *fileReader) checkRules() error {
	for i, rule := range r.settings.Rules {
		if len(rule.Prefix) == 0 {
			return r.at(r.lines[rulesKey][i], errNoPrefix)
		}
	}
	return nil
}
