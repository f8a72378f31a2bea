package gemini

import (
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/bmatcuk/doublestar/v4"
)

// parsers holds a sample of each kind of file, and what it means.
var parsers = []struct {
	sample, want string
	parse        func([]byte) (string, error)
}{
	{
		"// mine\n{\"tools\": {\n\"sandbox\": \"Docker\", /* why */\n\"exclude\": [\"glob\",],},} // end",
		"{1 0 0 docker  [] [] [glob] [] 3 0}",
		func(b []byte) (string, error) { return shown(ParseSettings("f", b, NoVariables)) },
	},
	{
		"# mine\nKEY=\"a\nGEMINI_SANDBOX=0\n\"\nnot dotenv\nexport SANDBOX_ENV = 'A=#1' # why\nDEBUG=0\nDEBUG: 1 # why\nSANDBOX_FLAGS=\"a\" b",
		`[{SANDBOX_ENV A=#1 6} {DEBUG 1 8} {SANDBOX_FLAGS "a" b 9}]`,
		func(b []byte) (string, error) { return shown(ParseDotenv("f", b)) },
	},
	{
		"[sandbox] # mine\nallowedPaths = [\n'/a',\n]", "[/a]",
		func(b []byte) (string, error) { return shown(ParseAllowedPaths("f", b)) },
	},
	{
		"[modes.plan]\nnetwork = false\n[commands.npm]\nallowed_paths = ['/a']\nallow_network = true", "map[npm:{[/a] true}]",
		func(b []byte) (string, error) { return shown(ParseGrants("f", b)) },
	},
	{
		"# mine\n/a/ \n\n!b", "[{a false true} {**/b true false}]",
		func(b []byte) (string, error) { return shown(ParseIgnore("f", b)) },
	},
}

func shown[T any](value T, err error) (string, error) { return fmt.Sprint(value), err }

func TestFilesReadTheSameHoweverSaved(t *testing.T) {
	for _, p := range parsers {
		for _, saved := range []string{p.sample, p.sample + "\n", "\ufeff" + p.sample, strings.ReplaceAll(p.sample, "\n", "\r\n")} {
			if got, err := p.parse([]byte(saved)); err != nil || got != p.want {
				t.Errorf("%q: got %s, %v, want %s", saved, got, err, p.want)
			}
		}
		if _, err := p.parse([]byte("\xff\xfe#\x00")); err == nil || !strings.Contains(err.Error(), "UTF-8") {
			t.Errorf("UTF-16 gives %v", err)
		}
	}
}

func TestArgs(t *testing.T) {
	for line, want := range map[string]string{
		"-p sandbox --model -syntax":          "{0 false  [] []}",
		"-syp hello":                          "{1 true yolo [] []}",
		"--sandbox false --yolo=false":        "{2 false  [] []}",
		"-e a,b --extensions=c -e -s":         "{1 false  [a b c] []}",
		"--approval-mode PLAN -- --yolo":      "{0 false plan [] []}",
		"--include-directories a,b -s prompt": "{1 false  [] [a b]}",
	} {
		if got, err := shown(ParseArgs(strings.Fields(line))); err != nil || got != want {
			t.Errorf("%s: got %s, %v, want %s", line, got, err, want)
		}
	}
}

func TestIgnoreGlobs(t *testing.T) {
	tree := fstest.MapFS{"a.log": {}, "src/b.log": {}, "src/keep.log": {}, "out/x": {}, ".git/c.log": {}}
	for text, want := range map[string]string{
		"*.log\n/out/\nsrc/*.go\ndocs/**": "**/*.log out src/*.go docs/**/*",
		"{a,b}\n\\#c\n\\!d":               `**/\{a,b\} **/\#c **/\!d`,
		"../up\n/\na/../../b\n\\.\\./c":   "",
		"*.log\n!absent.log":              "**/*.log",
		"*.log\n*.key\n!keep.log":         "a.log src/b.log **/*.key",
		"!keep.log\n*.log":                "**/*.log",
		"out/\n!out/x":                    "**/out",
		"/*\n!/src":                       "a.log out",
		"*\n!*/\n!keep.log":               "a.log out/x src/b.log",
	} {
		lines, err := ParseIgnore("f", []byte(text))
		if got := strings.Join(lines.Globs(tree), " "); err != nil || got != want {
			t.Errorf("%q: got %s, %v, want %s", text, got, err, want)
		}
	}
}

func FuzzParsers(f *testing.F) {
	for _, p := range parsers {
		f.Add(p.sample)
	}
	f.Add(`-e a --label "$A ${B} \"" 'c'`)
	f.Fuzz(func(t *testing.T, text string) {
		_, wordsErr := SplitWords(text, NoVariables)
		_, argsErr := ParseArgs(strings.Fields(text))
		faults := []error{wordsErr, argsErr}
		for _, p := range parsers {
			_, err := p.parse([]byte(text))
			faults = append(faults, err)
		}
		for _, err := range faults {
			if err != nil && !strings.Contains(err.Error(), "\nhint: ") {
				t.Errorf("no fix is named: %v", err)
			}
		}
		lines, _ := ParseIgnore("f", []byte(text))
		for _, glob := range lines.Globs(fstest.MapFS{"a/b": {}, "c": {Mode: fs.ModeDir}}) {
			if !doublestar.ValidatePattern(glob) || glob[0] == '/' || slices.Contains(strings.Split(glob, "/"), "..") {
				t.Errorf("%q is no pattern within the workspace", glob)
			}
		}
	})
}
