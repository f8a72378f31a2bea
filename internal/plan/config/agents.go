package config

import (
	"strings"

	"github.com/cordon-sandbox/cordon/internal/policy/toolrules"
)

func agentKeys() []Key {
	return []Key{
		toggle(Key{Name: "gemini", Flag: "gemini", Help: "also obey Gemini CLI's sandbox settings"},
			func(s *Settings) *bool { return &s.Gemini }),
		toolList(Key{Name: "exclude_tools", Flag: "exclude-tool", Help: "keep a model from calling the tools `NAME[,NAME]`", separator: "\n", narrows: always},
			func(s *Settings) *[]string { return &s.ExcludeTools }),
		toolList(Key{Name: "only_tools", Flag: "only-tool", Help: "let a model call no tools but `NAME[,NAME]`", separator: "\n"},
			func(s *Settings) *[]string { return &s.OnlyTools }),
		toggle(Key{Name: "checkpoints", Flag: "checkpoints", Help: "take a checkpoint before each of a model's tool calls"},
			func(s *Settings) *bool { return &s.Checkpoints }),
	}
}

// toolList is a list in which each entry may hold several items, whichever source it is from.
func toolList(k Key, field func(*Settings) *[]string) Key {
	k = list(k, field, nil)
	k.check = func(s *Settings, _ Place) error {
		var items []string
		for i, entry := range *field(s) {
			for _, item := range toolrules.SplitItems(strings.TrimSpace(entry)) {
				if _, err := toolrules.ParseItem(item); err != nil {
					return &itemError{i, err}
				}
				items = append(items, item)
			}
		}
		*field(s) = items
		return nil
	}
	return k
}
