package config

import "strings"

func agentKeys() []Key {
	tools := func(_ Place, text string) (string, error) { return strings.TrimSpace(text), nil }
	return []Key{
		toggle(Key{Name: "gemini", Flag: "gemini", Help: "also obey Gemini CLI's sandbox settings"},
			func(s *Settings) *bool { return &s.Gemini }),
		list(Key{Name: "exclude_tools", Flag: "exclude-tool", Help: "keep a model from calling the tools `NAME[,NAME]`", separator: "\n", narrows: always},
			func(s *Settings) *[]string { return &s.ExcludeTools }, tools),
		list(Key{Name: "only_tools", Flag: "only-tool", Help: "let a model call no tools but `NAME[,NAME]`", separator: "\n"},
			func(s *Settings) *[]string { return &s.OnlyTools }, tools),
		toggle(Key{Name: "checkpoints", Flag: "checkpoints", Help: "take a checkpoint before each of a model's tool calls"},
			func(s *Settings) *bool { return &s.Checkpoints }),
	}
}
