//go:build unix

package seatbelt

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// filter is a condition in Seatbelt's language. It never holds a path: those are parameters.
type filter string

const (
	nowhere    filter = ""
	everywhere filter = `(subpath "/")`

	isFolder filter = "(vnode-type DIRECTORY)"
	isLink   filter = "(vnode-type SYMLINK)"
	isSocket filter = "(vnode-type SOCKET)"
)

func anyOf(filters ...filter) filter { return combine("require-any", nowhere, everywhere, filters) }
func allOf(filters ...filter) filter { return combine("require-all", everywhere, nowhere, filters) }

// combine leaves out what is neutral, since an empty list would match everything.
func combine(operator string, neutral, decisive filter, filters []filter) filter {
	var kept []string
	for _, f := range filters {
		if f == decisive {
			return decisive
		}
		if f != neutral && !slices.Contains(kept, string(f)) {
			kept = append(kept, string(f))
		}
	}
	switch len(kept) {
	case 0:
		return neutral
	case 1:
		return filter(kept[0])
	}
	return filter("(" + operator + " " + strings.Join(kept, " ") + ")")
}

func not(f filter) filter {
	switch f {
	case nowhere:
		return everywhere
	case everywhere:
		return nowhere
	}
	return "(require-not " + f + ")"
}

func each[T any](items []T, of func(T) filter) filter {
	filters := make([]filter, len(items))
	for i, item := range items {
		filters[i] = of(item)
	}
	return anyOf(filters...)
}

// Profile is what sandbox-exec is given.
type Profile struct {
	Text string
	// Parameters are NAME=VALUE.
	Parameters []string
}

// String shows the parameters as comments above the text.
func (p Profile) String() string {
	var shown strings.Builder
	for _, parameter := range p.Parameters {
		fmt.Fprintf(&shown, "; -D %q\n", parameter)
	}
	return shown.String() + p.Text
}

// writer puts a Profile together.
type writer struct {
	text       strings.Builder
	parameters []string
	names      map[string]string
}

func (w *writer) line(text string) { w.text.WriteString(text + "\n") }

func (w *writer) allow(operations string, where filter) { w.rule("allow", operations, where) }
func (w *writer) deny(operations string, where filter)  { w.rule("deny", operations, where) }

func (w *writer) rule(action, operations string, where filter) {
	if where != nowhere {
		w.line("(" + action + " " + operations + " " + string(where) + ")")
	}
}

// define names a filter that is used more than once.
func (w *writer) define(name string, f filter) filter {
	if f == nowhere || f == everywhere {
		return f
	}
	w.line("(define cordon-" + name + " " + string(f) + ")")
	return filter("cordon-" + name)
}

func (w *writer) parameter(value string) filter {
	if w.names[value] == "" {
		w.names[value] = "CORDON_" + strconv.Itoa(len(w.names))
		w.parameters = append(w.parameters, w.names[value]+"="+value)
	}
	return filter(`(param "` + w.names[value] + `")`)
}

func (w *writer) literal(path string) filter { return "(literal " + w.parameter(path) + ")" }

func (w *writer) subpath(path string) filter {
	if path == "/" {
		return everywhere
	}
	return "(subpath " + w.parameter(path) + ")"
}

// regex takes a parameter too, as Seatbelt refuses a long string in the text.
func (w *writer) regex(expression string) filter { return "(regex " + w.parameter(expression) + ")" }

// regexAfter matches expression from the end of folder on.
func (w *writer) regexAfter(folder, expression string) filter {
	if folder == "/" {
		return w.regex("^" + expression)
	}
	return `(regex (string-append "^" (regex-quote ` + w.parameter(folder) + ") " + w.parameter(expression) + "))"
}
