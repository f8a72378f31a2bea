package shape

import (
	"fmt"

	"github.com/pelletier/go-toml/v2/unstable"
)

// TOML checks text. Each part of a dotted key counts as a key, and so does each inline table.
func TOML(name, text string, maxKeys int) error {
	var parser unstable.Parser
	var table place
	c := counter{maxKeys: maxKeys}
	parser.Reset([]byte(text))
	for c.passed == "" && parser.NextExpression() {
		if node := parser.Expression(); node.Kind == unstable.KeyValue {
			c.value(node, table)
		} else {
			table = c.key(node, place{})
		}
	}
	if c.passed != "" {
		return exceeded(name, text[:c.offset], c.passed)
	}
	return nil
}

// place says how far down a value lies, in levels and in bytes of keys.
type place struct{ depth, length int }

type counter struct {
	keys, maxKeys int
	// passed names the first limit that was passed, and offset is where the last key before that starts.
	passed string
	offset uint32
}

func (c *counter) within(at place) bool {
	switch {
	case c.passed != "":
	case c.keys > c.maxKeys:
		c.passed = fmt.Sprintf("%d keys", c.maxKeys)
	case at.depth > MaxDepth:
		c.passed = levels()
	case at.length > maxPath:
		c.passed = fmt.Sprintf("%d bytes in a key", maxPath)
	}
	return c.passed == ""
}

func (c *counter) key(node *unstable.Node, at place) place {
	for parts := node.Key(); c.within(at) && parts.Next(); {
		c.keys++
		c.offset = parts.Node().Raw.Offset
		at = place{at.depth + 1, at.length + len(parts.Node().Data)}
	}
	return at
}

func (c *counter) value(node *unstable.Node, at place) {
	switch node.Kind {
	case unstable.KeyValue:
		c.value(node.Value(), c.key(node, at))
		return
	case unstable.InlineTable:
		c.keys++
	case unstable.Array:
		at.depth++
	}
	for children := node.Children(); c.within(at) && children.Next(); {
		c.value(children.Node(), at)
	}
}
