//go:build unix

// Package mcpclient drives an MCP server on stdio with the official SDK's client.
package mcpclient

import (
	"encoding/json"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/cordon-sandbox/cordon/internal/testbed"
)

// A Client is connected to one server, which is killed when the test ends.
type Client struct {
	*mcp.ClientSession
	Server *os.Process

	t      *testing.T
	f      *testbed.Fixture
	stderr string
}

// Start runs argv as a server. options may be nil.
func Start(t *testing.T, f *testbed.Fixture, options *mcp.ClientOptions, argv ...string) *Client {
	t.Helper()
	stderr, err := os.CreateTemp(t.TempDir(), "stderr")
	testbed.Check(t, err)
	defer stderr.Close()
	c, cmd := &Client{t: t, f: f, stderr: stderr.Name()}, f.Unstarted(argv...)
	cmd.Stderr = stderr
	client := mcp.NewClient(&mcp.Implementation{Name: "test", Version: "1"}, options)
	if c.ClientSession, err = client.Connect(t.Context(), &mcp.CommandTransport{Command: cmd}, nil); err != nil {
		t.Fatalf("connecting: %v\n%s", err, c.Stderr())
	}
	c.Server = cmd.Process
	t.Cleanup(func() { _ = c.Close() })
	return c
}

// Stderr returns what the server has said so far.
func (c *Client) Stderr() string {
	said, _ := os.ReadFile(c.stderr)
	return string(said)
}

// ToolNames returns the sorted names of the tools on offer.
func (c *Client) ToolNames() (names []string) {
	c.t.Helper()
	for tool, err := range c.Tools(c.t.Context(), nil) {
		testbed.Check(c.t, err)
		names = append(names, tool.Name)
	}
	slices.Sort(names)
	return names
}

// A Result is what a tool returned.
type Result struct {
	Text    string
	IsError bool
	// JSON is the structured content.
	JSON string

	t *testing.T
}

// Call calls a tool. args is a JSON object, which may use the fixture's variables.
func (c *Client) Call(tool, args string) Result {
	c.t.Helper()
	params := &mcp.CallToolParams{Name: tool, Arguments: json.RawMessage(c.f.Expand(args))}
	reply, err := c.CallTool(c.t.Context(), params)
	if err != nil {
		c.t.Fatalf("calling %s: %v\n%s", tool, err, c.Stderr())
	}
	structured, err := json.Marshal(reply.StructuredContent)
	testbed.Check(c.t, err)
	r := Result{IsError: reply.IsError, JSON: string(structured), t: c.t}
	for _, content := range reply.Content {
		if text, isText := content.(*mcp.TextContent); isText {
			r.Text += text.Text
		}
	}
	return r
}

// Want requires success, and each phrase in the text.
func (r Result) Want(phrases ...string) Result {
	r.t.Helper()
	return r.want(false, phrases)
}

// WantError requires a failure, and each phrase in the text.
func (r Result) WantError(phrases ...string) Result {
	r.t.Helper()
	return r.want(true, phrases)
}

func (r Result) want(isError bool, phrases []string) Result {
	r.t.Helper()
	lacks := func(phrase string) bool { return !strings.Contains(r.Text, phrase) }
	if r.IsError != isError || slices.ContainsFunc(phrases, lacks) {
		r.t.Fatalf("want isError %t and %q, got isError %t and:\n%.2000s", isError, phrases, r.IsError, r.Text)
	}
	return r
}

// Without requires that the text has none of the phrases.
func (r Result) Without(phrases ...string) Result {
	r.t.Helper()
	for _, phrase := range phrases {
		if strings.Contains(r.Text, phrase) {
			r.t.Fatalf("want no %q, got:\n%.2000s", phrase, r.Text)
		}
	}
	return r
}
