package gitconfig

import (
	"bytes"
	"math/rand/v2"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
)

// gitCommand runs git away from the developer's own configuration.
func gitCommand(t *testing.T, dir string, args ...string) *exec.Cmd {
	t.Helper()
	if _, err := exec.LookPath("git"); err != nil {
		t.Skip("git is not installed")
	}
	cmd := exec.CommandContext(t.Context(), "git", args...)
	cmd.Dir = dir
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + dir, "GIT_CONFIG_NOSYSTEM=1"}
	return cmd
}

func TestParse(t *testing.T) {
	for input, want := range map[string][]Entry{
		"\xef\xbb\xbf[Core]\r\n\tBare = No\r\n":  {{"core", "", "bare", "No"}},
		"[a.B]k=1\n[a \"B\"] k\n[a.B \"C\"]k=":   {{"a", "b", "k", "1"}, {"a", "B", "k", "true"}, {"a", "b.C", "k", ""}},
		"[a \"x\\\"\\y\"]\nk = \" #\\t\" x ; no": {{"a", `x"y`, "k", " #\t x"}},
		"[a]\nk = x\\\n[b]\n# c\\\nj = 1":        {{"a", "", "k", "x[b]"}, {"a", "", "j", "1"}},
		"k=1\n[a \"\"]k=2":                       {{"", "", "k", "1"}, {"a.", "", "k", "2"}},
		"[a]k=x\r[b]j=1":                         {{"a", "", "k", "x\r[b]j=1"}},
	} {
		if got, err := Parse([]byte(input)); err != nil || !slices.Equal(got, want) {
			t.Errorf("Parse(%q) = %q, %v; want %q", input, got, err, want)
		}
	}
}

func TestParseErrors(t *testing.T) {
	for input, want := range map[string]string{
		"[a]\nk = \"x\n":            "line 2: unfinished quote",
		"[a]\n\nk = \\q":            "line 3: unknown escape",
		"[core \"pager\x00\"]\nk=1": "line 1: NUL byte",
		"# \x00\n[a]k":              "line 1: NUL byte",
		"\xef\xbb[a]":               "line 1: expected a section or a key",
		"[]":                        "line 1: bad section header",
	} {
		if _, err := Parse([]byte(input)); err == nil || err.Error() != want {
			t.Errorf("Parse(%q): %v; want %s", input, err, want)
		}
	}
}

// randomConfig makes a mostly valid file, then damages it in a few places.
func randomConfig(random *rand.Rand) []byte {
	pick := func(choices ...string) string { return choices[random.IntN(len(choices))] }
	text := pick("", "", "\xef\xbb\xbf")
	for range 1 + random.IntN(4) {
		text += pick("", "", "[Core]", "[a.B]", `[a "B c"]`, "[a.b\t \"C\\\"\\d\"]", `[a ""]`, `[ "x"]`, "[a.]", "[.]", "#c\\")
		text += pick("", "\n", "\r\n", " ", "\r") + pick("k", "Key-2") + pick("", " ", "\t")
		if random.IntN(6) > 0 {
			text += "="
			for range random.IntN(6) {
				text += pick("v", "É", " ", "\t", "\r", "\v", `""`, "\" \t;#\"", `\n`, `\t`, `\b`, `\\`, `\"`, "\\\n", "\\\r\n", "#", ";", "[s]")
			}
		}
		text += pick("\n", "\n", "\r\n", "\r\r\n", "")
	}
	data := []byte(text)
	for range random.IntN(3) {
		i := random.IntN(len(data) + 1)
		damage := pick("", "\"", "\\", "\n", "\r", " ", "[", "]", ".", "=", "#", "\f", "\xff", "_", "1", "\xef\xbb\xbf")
		data = slices.Replace(data, i, min(i+random.IntN(2), len(data)), []byte(damage)...)
	}
	return data
}

func TestParseAgreesWithGit(t *testing.T) {
	dir := t.TempDir()
	random := rand.New(rand.NewPCG(1, 2))
	const rounds = 1500
	accepted := 0
	for range rounds {
		data := randomConfig(random)
		cmd := gitCommand(t, dir, "config", "--file", "-", "--list", "-z")
		cmd.Stdin = bytes.NewReader(data)
		listing, gitErr := cmd.Output()
		settings, err := parse(data)
		if (err == nil) != (gitErr == nil) {
			t.Fatalf("%q: we say %v, git says %v", data, err, gitErr)
		}
		if err != nil {
			continue
		}
		accepted++
		var asNew, asOld string
		for _, s := range settings {
			if s.valueless {
				asNew, asOld = asNew+s.Name()+"\x00", asOld+s.Name()+"\x00"
			} else {
				asNew, asOld = asNew+s.Name()+"\n"+s.Value+"\x00", asOld+s.Name()+"\n"+s.oldValue+"\x00"
			}
		}
		if got := string(listing); got != asNew && got != asOld {
			t.Fatalf("%q:\n we read %q\ngit reads %q", data, asNew, got)
		}
	}
	if accepted < rounds/4 || accepted > rounds*3/4 {
		t.Errorf("%d of %d files were valid, which tests one side too little", accepted, rounds)
	}
}

func FuzzParse(f *testing.F) {
	random := rand.New(rand.NewPCG(3, 4))
	for range 20 {
		f.Add(randomConfig(random))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		entries, err := Parse(data)
		if err != nil {
			return
		}
		for _, e := range entries {
			if strings.ContainsAny(e.Name(), "\x00\n") || e.Key == "" || e.Section != strings.ToLower(e.Section) {
				t.Fatalf("impossible entry %q", e)
			}
		}
		if CheckUpdate(data, slices.Concat(data, []byte("\n\n[core]\npager = x\n"))) == nil {
			t.Fatal("a pager was accepted")
		}
		if err := CheckUpdate(data, slices.Concat(data, []byte("\n\n[pull]\nrebase = true\n"))); err != nil && !strings.Contains(err.Error(), "pull.rebase") {
			t.Fatalf("a preference was refused: %v", err)
		}
	})
}
