package broker

import (
	"errors"
	"os"
	"strings"

	"github.com/cordon-sandbox/cordon/internal/base/secret"
	"github.com/cordon-sandbox/cordon/internal/base/textfile"
	"github.com/cordon-sandbox/cordon/internal/plan/gemini"
	"github.com/cordon-sandbox/cordon/internal/policy/netrules"
)

const maxSecretFile = 1 << 20

// readFile also takes a pipe, which is how password managers and <(...) hand a value over.
func readFile(path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	content, err := textfile.ReadAll(file, path, maxSecretFile)
	if err != nil {
		return "", err
	}
	return textfile.Decode(path, content)
}

// valueInFile returns what text assigns to name, or all of it if it is a bare value.
// The file's own name says nothing: prod.env and secrets.sh are dotenv files too.
func valueInFile(text, name string) (string, error) {
	const quotes = "\"'`"
	value, assigned := gemini.DotenvValue(text, name)
	if !assigned {
		for line := range strings.Lines(text) {
			if isDotenvLine(strings.TrimSpace(line), name) {
				return "", errors.New("is a list of variables with no line for " + name)
			}
		}
		value = strings.TrimSpace(text)
	}
	if strings.IndexAny(value, quotes) != 0 {
		return value, nil
	}
	switch closing := strings.IndexByte(value[1:], value[0]); {
	case closing < 0:
		return "", errors.New("has a quote that is not closed")
	case !assigned && closing == len(value)-2:
		return value[1 : len(value)-1], nil
	}
	return value, nil
}

// isDotenvLine tells a variable or a comment from a bare value with an equals
// sign, such as padded base64 or the cookie session=abc.
func isDotenvLine(line, wanted string) bool {
	if words := strings.Fields(line); len(words) > 1 && (words[0] == "export" || words[0][0] == '#') {
		return true
	}
	name, value, _ := strings.Cut(line, "=")
	if name = strings.TrimSpace(name); strings.Trim(value, "=") == "" || !netrules.MadeOf(name, "_#") {
		return false
	}
	return name == strings.ToUpper(name) || strings.EqualFold(name, wanted) || secret.Name(name)
}
