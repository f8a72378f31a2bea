package cleancopy

import (
	"fmt"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2/unstable"

	"github.com/cordon-sandbox/cordon/internal/base/secret"
)

// TOML returns cargo's or uv's configuration without its credentials.
func TOML(text string) string {
	clean, _ := cleanTOML(text)
	return clean
}

func cleanTOML(text string) (string, bool) {
	var (
		parser unstable.Parser
		c      tomlCleaner
		out    strings.Builder
		table  []string
	)
	parser.Reset([]byte(text))
	for parser.NextExpression() {
		node := parser.Expression()
		if node.Kind == unstable.KeyValue {
			if pair, keep := c.pair(table, node); keep {
				out.WriteString(pair + "\n")
			}
			continue
		}
		table = keyParts(node)
		header := "[" + c.key(table) + "]"
		if node.Kind == unstable.ArrayTable {
			header = "[" + header + "]"
		}
		if !secretVariable(table) {
			out.WriteString(header + "\n")
		}
	}
	if parser.Error() != nil {
		return "", c.found || suspicious(text)
	}
	return out.String(), c.found || suspicious(text)
}

// tomlCleaner writes syntax nodes out again, and notes if it left anything out.
type tomlCleaner struct{ found bool }

func (c *tomlCleaner) pair(table []string, node *unstable.Node) (string, bool) {
	key := keyParts(node)
	path := slices.Concat(table, key)
	value, keep := c.value(path, node.Value())
	if !keep || secret.Name(key[len(key)-1]) || secretVariable(path) {
		c.found = true
		return "", false
	}
	return c.key(key) + " = " + value, true
}

func (c *tomlCleaner) value(path []string, node *unstable.Node) (string, bool) {
	if node.Kind == unstable.String {
		clean, keep := cleanValue(string(node.Data))
		c.found = c.found || clean != string(node.Data)
		return quoteTOML(clean), keep
	}
	if node.Kind != unstable.Array && node.Kind != unstable.InlineTable {
		return string(node.Data), true
	}
	var items []string
	for children := node.Children(); children.Next(); {
		if node.Kind == unstable.InlineTable {
			if pair, keep := c.pair(path, children.Node()); keep {
				items = append(items, pair)
			}
			continue
		}
		item, keep := c.value(path, children.Node())
		if !keep {
			return "", false
		}
		items = append(items, item)
	}
	if node.Kind == unstable.Array {
		return "[" + strings.Join(items, ", ") + "]", true
	}
	return "{" + strings.Join(items, ", ") + "}", true
}

func (c *tomlCleaner) key(parts []string) string {
	written := slices.Clone(parts)
	for i, part := range parts {
		if part == "" || strings.TrimFunc(part, isNameRune) != "" {
			written[i] = quoteTOML(StripURLCredentials(part))
			c.found = c.found || written[i] != quoteTOML(part)
		}
	}
	return strings.Join(written, ".")
}

// secretVariable matches cargo's [env.NAME], where the key is only "value".
func secretVariable(path []string) bool {
	return len(path) > 1 && path[0] == "env" && secret.Name(path[1])
}

func keyParts(node *unstable.Node) []string {
	var parts []string
	for key := node.Key(); key.Next(); {
		parts = append(parts, string(key.Node().Data))
	}
	return parts
}

// quoteTOML differs from strconv.Quote in using only the escapes that TOML has.
func quoteTOML(text string) string {
	out := []byte{'"'}
	for _, r := range text {
		switch {
		case r == '"' || r == '\\':
			out = append(out, '\\', byte(r))
		case r < ' ' || r == 0x7f:
			out = fmt.Appendf(out, `\u%04X`, r)
		default:
			out = append(out, string(r)...)
		}
	}
	return string(out) + `"`
}
