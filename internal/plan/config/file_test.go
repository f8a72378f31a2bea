package config

import (
	"bytes"
	"regexp"
	"strconv"
	"testing"
)

// FuzzParseFile requires that each error and each value can be traced to a line of the file.
func FuzzParseFile(f *testing.F) {
	for _, seed := range []string{
		"", "profile = 'read-only'\r\nread = [\n'a',\n'''b''']", "\ufeffpids = 1_0", "[[a.b]]", "env = {a = 1}", "'' = ''", "hide = [[]]", "\xff\xfe",
	} {
		f.Add([]byte(seed))
	}
	place := regexp.MustCompile(`^config\.toml:(\d+): `)
	f.Fuzz(func(t *testing.T, content []byte) {
		wantLine := func(message string) {
			match := place.FindStringSubmatch(message)
			if match == nil {
				t.Fatalf("%q names no file and line", message)
			}
			if line, _ := strconv.Atoi(match[1]); line < 1 || line > 1+bytes.Count(content, []byte("\n")) {
				t.Fatalf("%q names a line that the file lacks", message)
			}
		}
		parsed, err := parseFile("config.toml", content)
		if err != nil {
			wantLine(err.Error())
			return
		}
		for _, k := range Keys() {
			if k.given(&parsed.Settings) {
				wantLine(parsed.where(k, 0))
			}
		}
	})
}
