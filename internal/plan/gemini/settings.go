package gemini

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/tailscale/hujson"

	"github.com/cordon-sandbox/cordon/internal/base/shape"
)

// Settings is what a settings.json says of the sandbox.
type Settings struct {
	Sandbox, Network, RespectIgnore  Switch
	Engine, Image                    string
	AllowedPaths, IncludeDirectories []string
	ExcludeTools, CoreTools          []string
	// EngineLine and ImageLine are where those were given.
	EngineLine, ImageLine int
}

// Lookup finds a variable, as os.LookupEnv does.
type Lookup func(name string) (string, bool)

// NoVariables is the Lookup for a file that may not see the environment.
func NoVariables(string) (string, bool) { return "", false }

// ParseSettings reads a settings.json, in today's layout or an older one.
func ParseSettings(path string, content []byte, lookup Lookup) (Settings, error) {
	text, err := PlainText(path, content)
	if err != nil || strings.TrimSpace(text) == "" {
		return Settings{}, err
	}
	if err := shape.JSON(path, text, shape.MaxJSONValues); err != nil {
		return Settings{}, err
	}
	// A comment on the last line needs its line end.
	root, err := hujson.Parse([]byte(text + "\n"))
	if err != nil {
		line := 1
		_, _ = fmt.Sscanf(err.Error(), "hujson: line %d", &line)
		return Settings{}, faultAt(path, line, cmp.Or(errors.Unwrap(err), err),
			"mend the JSON: plain spaces, text in straight double quotes, and a comma between items")
	}
	r := settingsReader{path: path, text: text, lookup: lookup}
	top := node{name: "the file", value: &root}
	tools, context := r.member(top, "tools"), r.member(top, "context")
	r.readSandbox(r.member(tools, "sandbox").or(r.member(top, "sandbox")))
	s := &r.settings
	s.AllowedPaths = append(s.AllowedPaths, r.list(r.member(tools, "sandboxAllowedPaths"))...)
	if r.toggle(r.member(tools, "sandboxNetworkAccess")) == On {
		s.Network = On
	}
	s.ExcludeTools = r.list(r.member(tools, "exclude").or(r.member(top, "excludeTools")))
	s.CoreTools = r.list(r.member(tools, "core").or(r.member(tools, "coreTools")).or(r.member(top, "coreTools")))
	s.IncludeDirectories = r.list(r.member(context, "includeDirectories").or(r.member(top, "includeDirectories")))
	s.RespectIgnore = r.toggle(r.member(r.member(context, "fileFiltering"), "respectGeminiIgnore"))
	return r.settings, r.fault
}

// node is a named value. An absent or null one has no value.
type node struct {
	name  string
	value *hujson.Value
}

func (n node) or(other node) node {
	if n.value == nil {
		return other
	}
	return n
}

// settingsReader keeps the first fault, and reads on with zero values.
type settingsReader struct {
	path, text string
	lookup     Lookup
	settings   Settings
	fault      error
}

func (r *settingsReader) readSandbox(n node) {
	s := &r.settings
	if n.value == nil {
		return
	}
	if n.value.Value.Kind() != '{' {
		s.Sandbox, s.Engine = ParseSandbox(r.scalar(n))
		s.EngineLine = r.line(n)
		return
	}
	command, image := r.member(n, "command").or(r.member(n, "default")), r.member(n, "image")
	s.Sandbox, s.Engine = ParseSandbox(r.scalar(command))
	if s.Sandbox = cmp.Or(r.toggle(r.member(n, "enabled")), s.Sandbox); s.Sandbox == On {
		s.Engine = cmp.Or(s.Engine, AnyEngine)
	}
	s.Image, s.EngineLine, s.ImageLine = r.scalar(image), r.line(command), r.line(image)
	s.AllowedPaths, s.Network = r.list(r.member(n, "allowedPaths")), r.toggle(r.member(n, "networkAccess"))
}

func (r *settingsReader) line(n node) int {
	if n.value == nil {
		return 0
	}
	return 1 + strings.Count(r.text[:min(n.value.StartOffset, len(r.text))], "\n")
}

func (r *settingsReader) expected(n node, what, example string) {
	if r.fault == nil {
		r.fault = faultAt(r.path, r.line(n), fmt.Errorf("%s: expected %s", n.name, what), "write it like "+example)
	}
}

// member finds the last member of that name, which is the one that Gemini obeys.
func (r *settingsReader) member(parent node, name string) node {
	if parent.value == nil {
		return node{}
	}
	object, isObject := parent.value.Value.(*hujson.Object)
	if !isObject {
		r.expected(parent, "an object", `{"tools": {"sandbox": true}}`)
		return node{}
	}
	for i, member := range slices.Backward(object.Members) {
		if key, _ := member.Name.Value.(hujson.Literal); !strings.EqualFold(strings.TrimSpace(key.String()), name) {
			continue
		}
		if member.Value.Value.Kind() == 'n' {
			break
		}
		return node{name, &object.Members[i].Value}
	}
	return node{}
}

func (r *settingsReader) scalar(n node) string {
	if n.value == nil {
		return ""
	}
	literal, isLiteral := n.value.Value.(hujson.Literal)
	if !isLiteral {
		r.expected(n, "one value", `"text", or true`)
		return ""
	}
	return strings.TrimSpace(expand(literal.String(), r.lookup))
}

func (r *settingsReader) toggle(n node) Switch {
	text := r.scalar(n)
	position := ParseSwitch(text)
	if position == Unset && text != "" && !strings.HasPrefix(text, "$") {
		r.expected(n, "true or false", `"`+n.name+`": true`)
	}
	return position
}

func (r *settingsReader) list(n node) (items []string) {
	if n.value == nil {
		return nil
	}
	const what, example = "a list of strings", `["a", "b"]`
	array, isArray := n.value.Value.(*hujson.Array)
	if !isArray {
		r.expected(n, what, example)
		return nil
	}
	if len(array.Elements) > maxItems {
		r.fault = cmp.Or(r.fault, tooMany(r.path, r.line(n), "items in "+n.name))
		return nil
	}
	for i := range array.Elements {
		item := node{n.name, &array.Elements[i]}
		if item.value.Value.Kind() != '"' {
			r.expected(item, what, example)
		} else if text := r.scalar(item); text != "" {
			items = append(items, text)
		}
	}
	return items
}

var reference = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`\$\w+|\$\{\w+(:-[^}]*)?\}`) })

// expand replaces $VAR, ${VAR} and ${VAR:-fallback}. One that is not set stays as written.
func expand(text string, lookup Lookup) string {
	if !strings.Contains(text, "$") {
		return text
	}
	replace := func(written string) string {
		name, fallback, hasFallback := strings.Cut(strings.TrimSuffix(strings.TrimLeft(written, "${"), "}"), ":-")
		switch value, isSet := lookup(name); {
		case value == "" && hasFallback:
			return fallback
		case isSet:
			return value
		}
		return written
	}
	// Each ${ after the last } would have the search read to the end again.
	end := strings.LastIndexByte(text, '}') + 1
	unclosed := strings.Split(text[end:], "${")
	for i, part := range unclosed {
		unclosed[i] = reference().ReplaceAllStringFunc(part, replace)
	}
	return reference().ReplaceAllStringFunc(text[:end], replace) + strings.Join(unclosed, "${")
}
