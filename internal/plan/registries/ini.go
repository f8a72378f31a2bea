package registries

import "strings"

// settings maps lower-case keys to values. A key in a section is "section.key".
type settings map[string]string

// addLines reads KEY=VALUE lines, as npm and go write them.
func (s settings) addLines(text string) {
	for line := range strings.Lines(text) {
		if key, value, ok := strings.Cut(uncomment(line), "="); ok {
			s[strings.ToLower(strings.TrimSpace(key))] = strings.Trim(value, " \t\"'")
		}
	}
}

// addSections reads the format of Python's configparser, where a line indented
// deeper than its key continues the value.
func (s settings) addSections(text string) {
	var section, key string
	var keyIndent int
	for raw := range strings.Lines(text) {
		line := uncomment(raw)
		indent := len(raw) - len(strings.TrimLeft(raw, " \t"))
		switch split := strings.IndexAny(line, "=:"); {
		case line == "":
		case key != "" && indent > keyIndent:
			s[key] += " " + line
		case line[0] == '[':
			section, key = strings.ToLower(strings.Trim(line, "[] ")), ""
		case split > 0:
			name := strings.ReplaceAll(strings.ToLower(strings.Trim(line[:split], " \t-")), "_", "-")
			key, keyIndent = section+"."+name, indent
			s[key] = strings.TrimSpace(line[split+1:])
		}
	}
}

// uncomment trims line, and drops a comment that starts it or follows a space.
func uncomment(line string) string {
	for i := range len(line) {
		if (line[i] == '#' || line[i] == ';') && (i == 0 || line[i-1] == ' ' || line[i-1] == '\t') {
			return strings.TrimSpace(line[:i])
		}
	}
	return strings.TrimSpace(line)
}
