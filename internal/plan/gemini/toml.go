package gemini

import (
	"errors"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"github.com/cordon-sandbox/cordon/internal/base/shape"
)

// Grant is what one command may do beyond the policy.
type Grant struct {
	Paths   []string `toml:"allowed_paths"`
	Network bool     `toml:"allow_network"`
}

// ParseGrants reads policies/sandbox.toml, and returns its grants by command name.
func ParseGrants(path string, content []byte) (map[string]Grant, error) {
	file, err := decodeTOML[struct{ Commands map[string]Grant }](path, content,
		`[commands.NAME], then allowed_paths = ["/a"] and allow_network = true`)
	count := 0
	for _, grant := range file.Commands {
		count += len(grant.Paths)
	}
	if count > maxItems {
		return nil, tooMany(path, 1, "paths")
	}
	return file.Commands, err
}

// ParseAllowedPaths reads sandboxing.toml.
func ParseAllowedPaths(path string, content []byte) ([]string, error) {
	file, err := decodeTOML[struct {
		Sandbox struct{ AllowedPaths []string }
	}](path, content, `[sandbox], then allowedPaths = ["/a"]`)
	if len(file.Sandbox.AllowedPaths) > maxItems {
		return nil, tooMany(path, 1, "paths")
	}
	return file.Sandbox.AllowedPaths, err
}

func decodeTOML[T any](path string, content []byte, form string) (file T, err error) {
	text, err := PlainText(path, content)
	if err == nil {
		err = shape.TOML(path, text, shape.MaxTOMLKeys)
	}
	if err != nil {
		return file, err
	}
	if err = toml.Unmarshal([]byte(text), &file); err == nil {
		return file, nil
	}
	line := 1
	if fault, found := errors.AsType[*toml.DecodeError](err); found {
		line, _ = fault.Position()
	}
	cause := strings.TrimPrefix(err.Error(), "toml: ")
	if strings.HasPrefix(cause, "cannot ") {
		// The rest of it describes Go's types.
		cause = "the value is of the wrong kind"
	}
	return file, faultAt(path, line, errors.New(cause),
		"mend the TOML, with plain spaces and straight quotes: write "+form)
}
