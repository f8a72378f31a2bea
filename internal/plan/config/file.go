package config

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"strings"
	"syscall"

	"github.com/pelletier/go-toml/v2"
	"github.com/pelletier/go-toml/v2/unstable"

	"github.com/cordon-sandbox/cordon/internal/base/hint"
)

// MaxFileSize bounds a config file.
const MaxFileSize = 1 << 20

// source is the settings of one flag set, environment or file.
type source struct {
	Settings
	// where names the place that gave item number index of a key.
	where func(k Key, index int) string
	// off lists the switches that were given as false.
	off []Key
}

// readFile returns nil for a file that does not exist.
func readFile(path string) ([]byte, error) {
	// A workspace could hold a FIFO or a link to a device there.
	info, err := os.Stat(path)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
		return nil, nil
	}
	if err == nil && (!info.Mode().IsRegular() || info.Size() > MaxFileSize) {
		err = fmt.Errorf("%s is not a regular file of at most 1 MiB", path)
	}
	var file *os.File
	if err == nil {
		file, err = os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	}
	if err != nil {
		return nil, hint.Wrap(err, "make it a readable text file, or remove it")
	}
	defer file.Close()
	return io.ReadAll(io.LimitReader(file, MaxFileSize))
}

// parseFile reads a config. It walks the syntax tree, so that each value keeps its line.
func parseFile(path string, content []byte) (source, error) {
	content = bytes.TrimPrefix(content, []byte("\xef\xbb\xbf"))
	if bytes.HasPrefix(content, []byte("\xff\xfe")) || bytes.HasPrefix(content, []byte("\xfe\xff")) {
		return source{}, hint.Wrap(fmt.Errorf("%s:1: the file is UTF-16", path), "save it as UTF-8")
	}
	r := fileReader{path: path, lines: map[string][]int{}}
	// Decoding finds what the parser alone does not, such as a repeated key.
	if err := toml.Unmarshal(content, &struct{}{}); err != nil {
		line := 1
		if syntax, found := errors.AsType[*toml.DecodeError](err); found {
			line, _ = syntax.Position()
		}
		return source{}, r.at(line, hint.Wrap(errors.New(strings.TrimPrefix(err.Error(), "toml: ")),
			`mend the TOML: plain spaces and line ends, and text in straight quotes, as in write = ["~/out"]`))
	}
	r.parser.Reset(content)
	for r.parser.NextExpression() {
		if err := r.read(r.parser.Expression()); err != nil {
			return source{}, err
		}
	}
	if err := r.checkRules(); err != nil {
		return source{}, err
	}
	r.settings.where = func(k Key, index int) string {
		return fmt.Sprintf("%s:%d: %s", path, r.lines[k.Name][index], k.Name)
	}
	return r.settings, r.parser.Error()
}

type fileReader struct {
	path     string
	parser   unstable.Parser
	settings source
	// lines holds the line of each value of each key.
	lines  map[string][]int
	inRule bool
}

func (r *fileReader) at(line int, err error) error { return fmt.Errorf("%s:%d: %w", r.path, line, err) }

// name returns an expression's dotted key, in the spelling of Key.Name, and its line.
func (r *fileReader) name(expression *unstable.Node) (name string, line int) {
	var parts []string
	for keys := expression.Key(); keys.Next(); {
		parts = append(parts, string(keys.Node().Data))
		line = r.parser.Shape(keys.Node().Raw).Start.Line
	}
	return strings.ReplaceAll(strings.ToLower(strings.TrimSpace(strings.Join(parts, "."))), "-", "_"), line
}

func (r *fileReader) read(expression *unstable.Node) error {
	name, line := r.name(expression)
	switch isValue := expression.Kind == unstable.KeyValue; {
	case name == rulesKey && expression.Kind == unstable.ArrayTable:
		r.inRule = true
		return r.beginRule(line)
	case isValue && r.inRule:
		return r.readRuleField(expression)
	case isValue && name == rulesKey:
		return r.readInlineRules(expression.Value(), line)
	}
	index := slices.IndexFunc(Keys(), func(k Key) bool { return k.Name == name || k.Flag == strings.ReplaceAll(name, "_", "-") })
	if index < 0 || expression.Kind != unstable.KeyValue {
		return r.at(line, unknownKey(name))
	}
	k := Keys()[index]
	if !k.List && r.lines[k.Name] != nil {
		return r.at(line, hint.Wrap(fmt.Errorf("%s is set twice", k.Name), "keep one"))
	}
	value := expression.Value()
	if value.Kind != unstable.Array || !k.List {
		return r.set(k, value, line)
	}
	for items := value.Children(); items.Next(); {
		if err := r.set(k, items.Node(), line); err != nil {
			return err
		}
	}
	return nil
}

func (r *fileReader) set(k Key, value *unstable.Node, line int) error {
	text := string(value.Data)
	var err error
	switch {
	case value.Kind == unstable.String:
		line = r.parser.Shape(value.Raw).Start.Line
	case k.List && (!k.numbers || value.Kind != unstable.Integer):
		err = hint.Wrap(errors.New("expected a list of strings"), `write it like `+k.Name+` = ["a", "b"]`)
	case value.Kind == unstable.Integer, value.Kind == unstable.Float, value.Kind == unstable.Bool:
		text = strings.ReplaceAll(text, "_", "")
	default:
		err = hint.Wrap(errors.New("expected one value"), "remove the brackets")
	}
	if len(r.lines[k.Name]) >= MaxItems {
		err = errTooMany
	}
	if err == nil {
		err = r.settings.set(k, text)
	}
	if err != nil {
		return r.at(line, fmt.Errorf("%s: %w", k.Name, err))
	}
	r.lines[k.Name] = append(r.lines[k.Name], line)
	return nil
}

func unknownKey(name string) error {
	var names []string
	for _, k := range Keys() {
		names = append(names, k.Name)
	}
	return hint.Wrap(fmt.Errorf("unknown key %q", name), "the keys are "+strings.Join(names, ", ")+" and [[rules]]")
}
