package gemini

import (
	"errors"
	"maps"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/cordon-sandbox/cordon/internal/base/hint"
	"github.com/cordon-sandbox/cordon/internal/base/secret"
)

// Variable is one variable, with its line if it comes from a file.
type Variable struct {
	Name, Value string
	Line        int
}

// Configures reports whether a variable is one of Gemini's sandbox settings.
func Configures(name string) bool {
	switch name {
	case "GEMINI_SANDBOX", "GEMINI_SANDBOX_IMAGE", "GEMINI_SANDBOX_PROXY_COMMAND", "SEATBELT_PROFILE", "BUILD_SANDBOX",
		"SANDBOX_MOUNTS", "SANDBOX_ENV", "SANDBOX_PORTS", "SANDBOX_FLAGS", "SANDBOX_SET_UID_GID", "DEBUG", "DEBUG_PORT":
		return true
	}
	return false
}

// Carried reports whether a variable goes into the sandbox. Credentials never do.
func Carried(name string) bool {
	if strings.HasPrefix(name, "GOOGLE_CLOUD_") || strings.HasPrefix(name, "GOOGLE_GENAI_") {
		return !secret.Variable(name, "")
	}
	return name == "GEMINI_MODEL" || name == "TERM" || name == "COLORTERM" || name == "NODE_OPTIONS"
}

// ParseDotenv returns the variables of a .env file that configure the sandbox or
// are carried into it. The other lines belong to the project, in any dialect.
func ParseDotenv(path string, content []byte) ([]Variable, error) {
	text, err := PlainText(path, content)
	if err != nil {
		return nil, err
	}
	variables := map[string]Variable{}
	for number := 1; text != ""; number++ {
		line, rest, _ := strings.Cut(text, "\n")
		name, value, assigns := cutAssignment(line)
		wanted := Configures(name) || Carried(name)
		switch quoted := value != "" && strings.ContainsAny(value[:1], "\"'`"); {
		case wanted && !assigns:
			return nil, faultAt(path, number, errors.New(name+" has no value"), "write "+name+"=VALUE")
		case quoted:
			inside, after, closed := cutQuoted(text[len(line)-len(value):])
			if !closed && wanted {
				return nil, faultAt(path, number, errors.New(name+": the quote is not closed"), "close it")
			}
			if trailing, below, _ := strings.Cut(after, "\n"); closed && withoutComment(trailing) == "" {
				value, rest = inside, below
				break
			}
			fallthrough
		default:
			value = withoutComment(value)
		}
		if wanted {
			variables[name] = Variable{name, value, number}
		}
		if len(variables) > maxItems {
			return nil, tooMany(path, number, "variables for the sandbox")
		}
		number += strings.Count(text[:len(text)-len(rest)], "\n") - 1
		text = rest
	}
	return slices.SortedFunc(maps.Values(variables), func(a, b Variable) int { return a.Line - b.Line }), nil
}

// cutAssignment reads `[export] NAME=VALUE`. The value is the end of line.
func cutAssignment(line string) (name, value string, assigns bool) {
	if end := strings.IndexAny(line, "=:"); end >= 0 {
		line, value, assigns = line[:end], strings.TrimLeft(line[end+1:], " \t\u00a0"), true
	}
	words := strings.Fields(line)
	if len(words) > 1 && words[0] == "export" {
		words = words[1:]
	}
	if len(words) == 0 || strings.HasPrefix(words[0], "#") {
		return "", "", false
	}
	return words[0], value, assigns && len(words) == 1
}

// cutQuoted splits text, which starts with a quote, at the quote that closes it.
func cutQuoted(text string) (inside, after string, closed bool) {
	for i := 1; i < len(text); i++ {
		switch text[i] {
		case '\\':
			i++
		case text[0]:
			return text[1:i], text[i+1:], true
		}
	}
	return "", "", false
}

func withoutComment(text string) string {
	text, _, _ = strings.Cut(text, "#")
	return strings.TrimSpace(text)
}

// SplitWords splits text as a shell would, with quotes and $VAR. It runs nothing.
func SplitWords(text string, lookup Lookup) (words []string, err error) {
	const fix = "write plain or quoted words, as in --cap-drop ALL --label 'a b'"
	// The parser recurses, and no set of flags is this long.
	if len(text) > 1<<15 {
		return nil, hint.Wrap(errors.New("the value is longer than 32 KiB"), fix)
	}
	for word, err := range syntax.NewParser().WordsSeq(strings.NewReader(text)) {
		if err != nil {
			return nil, hint.Wrap(err, fix)
		}
		joined, plain := joinParts(word.Parts, false, lookup)
		if !plain {
			return nil, hint.Wrap(errors.New("only $VAR and ${VAR} are expanded, and no command is run"), fix)
		}
		if _, bare := word.Parts[0].(*syntax.ParamExp); joined != "" || !bare {
			words = append(words, joined)
		}
	}
	return words, nil
}

func joinParts(parts []syntax.WordPart, quoted bool, lookup Lookup) (joined string, plain bool) {
	for _, part := range parts {
		text, plain := "", true
		switch part := part.(type) {
		case *syntax.Lit:
			text = unescape(part.Value, quoted)
		case *syntax.SglQuoted:
			text, plain = part.Value, !part.Dollar
		case *syntax.DblQuoted:
			text, plain = joinParts(part.Parts, true, lookup)
		case *syntax.ParamExp:
			plain = part.Param != nil &&
				(part.Short || int(part.End().Offset()-part.Pos().Offset()) == len("${}"+part.Param.Value))
			if plain {
				text, _ = lookup(part.Param.Value)
			}
		default:
			plain = false
		}
		if !plain {
			return "", false
		}
		joined += text
	}
	return joined, true
}

func unescape(text string, quoted bool) string {
	var out []byte
	for i := 0; i < len(text); i++ {
		if text[i] == '\\' && i+1 < len(text) && (!quoted || strings.IndexByte("$`\"\\", text[i+1]) >= 0) {
			i++
		}
		out = append(out, text[i])
	}
	return string(out)
}
