package hook

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/tailscale/hujson"
)

// member returns an object's value for exactly this name, or nil. Readers differ
// on a name that is there twice, so that is an error.
func member(object *hujson.Value, name string) (found *hujson.Value, err error) {
	for _, item := range itemsOf(object) {
		if item.name != nil && literal(item.name) == name {
			if found != nil {
				return nil, fmt.Errorf("%q is there twice", name)
			}
			found = item.value
		}
	}
	return found, nil
}

// literal is the text of a string, number or boolean, and otherwise empty.
func literal(value *hujson.Value) string {
	if value == nil {
		return ""
	}
	text, _ := value.Value.(hujson.Literal)
	return text.String()
}

// item is a member of an object, or with no name an element of an array.
type item struct{ name, value *hujson.Value }

func itemsOf(container *hujson.Value) (items []item) {
	if container == nil {
		return nil
	}
	switch c := container.Value.(type) {
	case *hujson.Object:
		for i := range c.Members {
			items = append(items, item{&c.Members[i].Name, &c.Members[i].Value})
		}
	case *hujson.Array:
		for i := range c.Elements {
			items = append(items, item{nil, &c.Elements[i]})
		}
	}
	return items
}

func (i item) first() *hujson.Value {
	if i.name != nil {
		return i.name
	}
	return i.value
}

// comma is where the comma after the item is, if it has one.
func (i item) comma() int { return i.value.EndOffset + len(i.value.AfterExtra) }

// endsInComma relies on hujson, which gives a last item an AfterExtra only then.
func endsInComma(items []item) bool {
	return len(items) > 0 && items[len(items)-1].value.AfterExtra != nil
}

const blanks = " \t\r\n"

// document is JSON with comments. It is edited as text, so that the rest stays as it is.
type document struct {
	text string
	root hujson.Value
}

// indentAt is the indentation of the line that holds offset.
func (d *document) indentAt(offset int) string {
	line := d.text[strings.LastIndexByte(d.text[:offset], '\n')+1:]
	return line[:len(line)-len(strings.TrimLeft(line, " \t"))]
}

// appended returns the text with one more item in container, laid out like the
// rest. label is `"NAME": ` for an object, and value is compact JSON.
func (d *document) appended(container *hujson.Value, label, value string) string {
	items, closer := itemsOf(container), container.EndOffset-1
	at := len(strings.TrimRight(d.text[:closer], blanks))
	added, closing := label+value, ""
	if multiline := strings.Contains(d.text[container.StartOffset:closer], "\n"); multiline || len(items) == 0 {
		newline, step := "\n", "  "
		if strings.Contains(d.text, "\r\n") {
			newline = "\r\n"
		}
		if top := itemsOf(&d.root); len(top) > 0 && d.indentAt(top[0].first().StartOffset) != "" {
			step = d.indentAt(top[0].first().StartOffset)
		}
		outer := d.indentAt(container.StartOffset)
		var laidOut bytes.Buffer
		_ = json.Indent(&laidOut, []byte(value), outer+step, step)
		added = strings.ReplaceAll("\n"+outer+step+label+laidOut.String(), "\n", newline)
		if !multiline {
			closing = newline + outer
		}
	}
	head := d.text[:at]
	if endsInComma(items) {
		added += ","
	} else if len(items) > 0 {
		end := items[len(items)-1].value.EndOffset
		head = d.text[:end] + "," + d.text[end:at]
	}
	return head + added + closing + d.text[at:]
}

// without returns the text less one item of container. Comments around it stay.
func (d *document) without(container, value *hujson.Value) string {
	items := itemsOf(container)
	index := 0
	for items[index].value != value {
		index++
	}
	first := items[index].first()
	head, tail := d.text[:first.StartOffset], d.text[value.EndOffset:]
	if index < len(items)-1 || endsInComma(items) {
		tail = string(value.AfterExtra) + d.text[items[index].comma()+1:]
	} else if index > 0 {
		comma := items[index-1].comma()
		head = head[:comma] + head[comma+1:]
	}
	// The line break before the item may be what ends a comment.
	if !bytes.Contains(first.BeforeExtra, []byte("//")) ||
		strings.HasPrefix(tail, "\n") || strings.HasPrefix(tail, "\r\n") {
		head = head[:len(head)-len(first.BeforeExtra)+len(bytes.TrimRight(first.BeforeExtra, blanks))]
	}
	rest := strings.TrimLeft(tail, blanks)
	if len(head) == container.StartOffset+1 && len(items) == 1 && rest[0] != '/' {
		tail = rest
	}
	return head + tail
}

// hasComments reports whether there is a comment anywhere inside value.
func (d *document) hasComments(value *hujson.Value) bool {
	text := d.text[value.StartOffset:value.EndOffset]
	standard, _ := hujson.Standardize([]byte(text))
	return strings.Count(text, "/") != bytes.Count(standard, []byte("/"))
}
