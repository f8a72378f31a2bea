//go:build unix

package mcpserver

import (
	"context"

	"github.com/google/jsonschema-go/jsonschema"
	"github.com/modelcontextprotocol/go-sdk/mcp"
)

const (
	shellTool   = "run_shell_command"
	readJobTool = "read_background_job"
	endJobTool  = "end_background_job"
)

// addTools offers the tools. Their names, and those of their arguments, stay
// the same in later releases.
func (s *server) addTools(protocol *mcp.Server) {
	reads := &mcp.ToolAnnotations{ReadOnlyHint: true, OpenWorldHint: new(false)}
	adds := &mcp.ToolAnnotations{DestructiveHint: new(false), OpenWorldHint: new(false)}
	replaces := &mcp.ToolAnnotations{DestructiveHint: new(true), IdempotentHint: true, OpenWorldHint: new(false)}
	anything := &mcp.ToolAnnotations{DestructiveHint: new(true), OpenWorldHint: new(true)}

	addShellTool(s, protocol, s.runShell, mcp.Tool{
		Name: shellTool, Title: "Run a shell command", Annotations: anything,
		Description: "Run a shell line in the sandbox, with no input, and return its output and exit code. " +
			"Each call has a new shell, " +
			"but files and background processes last, so a server that one call starts is there for the next.",
	})
	addShellTool(s, protocol, s.readJob, mcp.Tool{
		Name: readJobTool, Title: "Read a background job", Annotations: reads,
		Description: "Return the state of a background job, and what it has printed since it was last read.",
	})
	addShellTool(s, protocol, s.endJob, mcp.Tool{
		Name: endJobTool, Title: "End a background job", Annotations: replaces,
		Description: "Kill a background job with its process group, and return the rest of its output.",
	})
	addTextTool(s, protocol, s.readFile, mcp.Tool{
		Name: "read_file", Title: "Read a file", Annotations: reads,
		Description: "Read a text file as the sandbox sees it, up to 2000 lines or 64 KiB at a time.",
	})
	addTextTool(s, protocol, s.writeFile, mcp.Tool{
		Name: "write_file", Title: "Write a file", Annotations: replaces,
		Description: "Create or replace a file in the sandbox, and any folders that lead to it.",
	})
	addTextTool(s, protocol, s.grep, mcp.Tool{
		Name: "grep", Title: "Search files", Annotations: reads,
		Description: "Search text files in the sandbox, and return up to 500 matches as path:line:text. It skips .git.",
	})
	addTextTool(s, protocol, s.checkpoint, mcp.Tool{
		Name: "checkpoint", Title: "Take a checkpoint", Annotations: adds,
		Description: "Record the workspace and $TMPDIR, to compare with by diff or to go back to by rewind.",
	})
	addTextTool(s, protocol, s.rewind, mcp.Tool{
		Name: "rewind", Title: "Go back to a checkpoint", Annotations: replaces,
		Description: "Take the workspace and $TMPDIR back to a checkpoint, and end every process. " +
			"The user is asked first, unless changes are staged.",
	})
	addTextTool(s, protocol, s.diff, mcp.Tool{
		Name: "diff", Title: "Show changes", Annotations: reads,
		Description: "Show, as a unified diff, how the workspace has changed since a checkpoint, " +
			"or the changes that are staged.",
	})
}

// offers has the tools for background jobs come and go with the shell, unless they are excluded.
func (s *server) offers(tool string) bool {
	if tool == readJobTool || tool == endJobTool {
		return s.lists.Offers(shellTool) && !s.lists.Excludes(tool)
	}
	return s.lists.Offers(tool)
}

type handler[Args, Result any] func(context.Context, *mcp.ServerSession, Args) (Result, error)

func addShellTool[Args any](s *server, protocol *mcp.Server, handle handler[Args, shellResult], tool mcp.Tool) {
	tool.OutputSchema = schemaFor[shellResult]()
	addTool(s, protocol, handle, shellResult.toolResult, tool)
}

func addTextTool[Args any](s *server, protocol *mcp.Server, handle handler[Args, string], tool mcp.Tool) {
	addTool(s, protocol, handle, textResult, tool)
}

func addTool[Args, Result any](
	s *server, protocol *mcp.Server, handle handler[Args, Result],
	present func(Result) *mcp.CallToolResult, tool mcp.Tool,
) {
	if !s.offers(tool.Name) {
		return
	}
	tool.InputSchema = schemaFor[Args]()
	mcp.AddTool(protocol, &tool, func(
		ctx context.Context, call *mcp.CallToolRequest, args Args,
	) (*mcp.CallToolResult, any, error) {
		// The SDK waits for calls as it shuts down, and does not end them.
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		defer context.AfterFunc(s.life, cancel)()
		defer reportProgress(ctx, call)()
		result, err := handle(ctx, call.Session, args)
		if err != nil {
			return nil, nil, err
		}
		return present(result), nil, nil
	})
}

// schemaFor gives each property one type, since some models' APIs take no more.
func schemaFor[T any]() *jsonschema.Schema {
	schema, err := jsonschema.For[T](nil)
	if err != nil {
		panic(err)
	}
	for _, property := range schema.Properties {
		if types := property.Types; len(types) == 2 && types[0] == "null" {
			property.Type, property.Types = types[1], nil
		}
	}
	return schema
}

func textResult(text string) *mcp.CallToolResult {
	return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: text}}}
}
