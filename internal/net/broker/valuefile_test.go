package broker

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func loadFrom(t *testing.T, name, content string) (string, error) {
	t.Helper()
	file := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(file, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return LoadValue(t.Context(), "TOK", file, "", nil)
}

func TestSecretFileOfAnyNameAndForm(t *testing.T) {
	for content, want := range map[string]string{
		"TOK=dummy": "dummy", "export TOK=dummy\n": "dummy", "\ufeff  export  TOK = 'dummy' # a note\r\nOTHER=x\r\n": "dummy",
		"# TOK=old\nTOK=\"dummy\"\n": "dummy", strings.Repeat("OTHER=x\n", 5000) + "TOK=dummy\n": "dummy",
		"\ufeffdummy\r\n": "dummy", `"dummy"`: "dummy", "DUMMY1==\n": "DUMMY1==", "session=dummy": "session=dummy",
	} {
		for _, name := range []string{".env", "prod.env", "value"} {
			if got, err := loadFrom(t, name, content); got != want || err != nil {
				t.Errorf("%s with %.40q: got %q, %v", name, content, got, err)
			}
		}
	}
}

func TestSecretFileSendsNothingElse(t *testing.T) {
	const lacks = "no line for TOK"
	for content, cause := range map[string]string{
		"OTHER=dummy\n": lacks, "export other=dummy": lacks, "\ufeffOTHER = dummy\r\n": lacks, "tok=dummy": lacks,
		"api_key=dummy": lacks, "# TOK=dummy": lacks, "#TOK=dummy": lacks,
		"TOK=\"dummy\n": "not closed", "TOK=\nOTHER=dummy": "is empty", "\xff\xfeT\x00O\x00K\x00": "UTF-16",
		strings.Repeat("dummy", maxSecretFile): "1 MiB",
	} {
		for _, name := range []string{".env", "value"} {
			got, err := loadFrom(t, name, content)
			if err == nil || !strings.Contains(err.Error(), cause) || strings.Contains(err.Error(), "dummy") {
				t.Errorf("%s with %.40q: got %q, %v", name, content, got, err)
			}
		}
	}
}

func FuzzAnotherVariableIsNeverTheValue(f *testing.F) {
	f.Add("# note")
	f.Fuzz(func(t *testing.T, text string) {
		if got, _ := valueInFile(text+"\nOTHER=CANARY\n", "TOK"); strings.Contains(got, "OTHER=CANARY") &&
			!strings.Contains(text, "OTHER=CANARY") {
			t.Errorf("got %q", got)
		}
	})
}
