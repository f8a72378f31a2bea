//go:build unix

package mcpserver

import (
	"cmp"
	"context"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

type grepArgs struct {
	Pattern    string `json:"pattern" jsonschema:"a POSIX extended regular expression"`
	Path       string `json:"path,omitempty" jsonschema:"the file or folder to search; the default is the workspace"`
	Include    string `json:"include,omitempty" jsonschema:"search only files whose name matches this glob, such as *.go"` //nolint:lll // A tag cannot be split.
	IgnoreCase bool   `json:"ignore_case,omitempty" jsonschema:"take capital and small letters for the same"`
}

func (args grepArgs) matching() []string {
	if args.IgnoreCase {
		return []string{"-i", "-e", args.Pattern}
	}
	return []string{"-e", args.Pattern}
}

// byGrep has grep choose the files.
func (args grepArgs) byGrep(path string) []string {
	line := append([]string{"grep", "-rnHIE", "--devices=skip", "--exclude-dir=.git"}, args.matching()...)
	if args.Include != "" {
		line = append(line, "--include="+args.Include)
	}
	return append(line, path)
}

// byFind is for BusyBox, whose grep cannot choose files.
func (args grepArgs) byFind(path string) []string {
	if !strings.HasPrefix(path, "/") && !strings.HasPrefix(path, ".") && strings.ContainsAny(path, "!(),") {
		// find would take it for a part of the expression.
		path = "./" + path
	}
	// Not -exec, which would take a pattern such as ";" or "{}" for a word of its own.
	const script = `path=$1 glob=$2; shift 2
		find -H "$path" -name .git -prune -o -type f -name "$glob" -print0 | xargs -0 -r grep -nHE "$@" --`
	return append([]string{"sh", "-c", script, "grep", path, cmp.Or(args.Include, "*")}, args.matching()...)
}

func (s *server) grep(ctx context.Context, session *mcp.ServerSession, args grepArgs) (string, error) {
	path := s.asOperand(cmp.Or(args.Path, "."))
	r, err := s.runProgram(ctx, session, program{args: args.byGrep(path), lines: grepLines, bytes: grepBytes})
	const noMatch, failure = 1, 2
	if err == nil && r.code == failure && strings.Contains(r.trouble, "BusyBox") {
		r, err = s.runProgram(ctx, session, program{args: args.byFind(path), lines: grepLines, bytes: grepBytes})
		if r.output != "" || r.trouble != "" {
			// xargs has one status for a file with no match and for any failure.
			r.code = failure
		} else {
			r.code = noMatch
		}
	}
	switch {
	case err != nil:
		return "", err
	case r.more:
		return withNotes(r.output, "[There is more. Narrow the search.]"), nil
	case r.code == noMatch:
		return "No matches.", nil
	case r.output == "":
		return "", r.err()
	case r.trouble != "":
		return withNotes(r.output, r.trouble), nil
	}
	return r.output, nil
}
