//go:build unix

package mcpserver

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/cordon-sandbox/cordon"
)

// What one call returns at most.
const (
	fileLines = 2000
	fileBytes = 64 << 10
	grepLines = 500
	grepBytes = 32 << 10
)

// program is one of the sandbox's own, run for a file tool. The model's text
// reaches it only as an argument or as input.
type program struct {
	args         []string
	input        io.Reader
	lines, bytes int
}

type programResult struct {
	output string
	// more is set if the program was stopped because it had more to say.
	more bool
	code int
	// trouble is what it wrote on stderr, and what was blocked.
	trouble string
}

func (r programResult) err() error {
	if r.more || r.code == 0 {
		return nil
	}
	return errors.New(cmp.Or(r.trouble, "it failed with exit code "+strconv.Itoa(r.code)))
}

func (s *server) runProgram(ctx context.Context, session *mcp.ServerSession, p program) (r programResult, err error) {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	output := &page{lines: p.lines, bytes: p.bytes, stop: stop}
	complaints := &page{lines: 10, bytes: 4 << 10, stop: func() {}}
	cmd := s.sandbox.Command(ctx, p.args[0], p.args[1:]...)
	asker := s.prepare(cmd, session)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = p.input, output, complaints
	err = cmd.Run()
	r.output, r.more = output.text()
	said, _ := complaints.text()
	r.code, r.trouble = cordon.ExitCode(err), withNotes(said, messages(asker.explain(cmd.Report().Denials))...)
	if _, exited := errors.AsType[*cordon.ExitError](err); exited || r.more {
		err = nil
	}
	return r, err
}

// asOperand spells a path so that no program takes it for an option, or for its input.
func (s *server) asOperand(path string) string {
	if rest, inHome := strings.CutPrefix(path, "~/"); inHome {
		return filepath.Join(os.Getenv("HOME"), rest)
	}
	if strings.HasPrefix(path, "-") {
		return "./" + path
	}
	return path
}

var errNoPath = errors.New("file_path is empty")

type readArgs struct {
	FilePath  string `json:"file_path" jsonschema:"absolute, or relative to the workspace"`
	StartLine int    `json:"start_line,omitempty" jsonschema:"the first line to return, counting from 1"`
	EndLine   int    `json:"end_line,omitempty" jsonschema:"the last line to return"`
}

func (s *server) readFile(ctx context.Context, session *mcp.ServerSession, args readArgs) (string, error) {
	first, lines := max(args.StartLine, 1), fileLines
	switch {
	case args.FilePath == "":
		return "", errNoPath
	case args.StartLine < 0, args.EndLine != 0 && args.EndLine < first:
		return "", errors.New("lines count from 1, and end_line cannot come before start_line")
	case args.EndLine != 0:
		lines = min(lines, args.EndLine-first+1)
	}
	r, err := s.runProgram(ctx, session, program{
		args:  []string{"tail", "-n", "+" + strconv.Itoa(first), s.asOperand(args.FilePath)},
		lines: lines, bytes: fileBytes,
	})
	switch last := first + strings.Count(r.output, "\n") - 1; {
	case err != nil || r.err() != nil:
		return "", cmp.Or(err, r.err())
	case strings.Contains(r.output, "\x00"):
		return "", errors.New("this is a binary file; look at it with a shell command")
	case r.more && last < first:
		note := fmt.Sprintf("[Line %d is cut here. The next is at start_line %d.]", first, first+1)
		return withNotes(r.output, note), nil
	case r.more && last != args.EndLine:
		return withNotes(r.output, fmt.Sprintf("[The file goes on at start_line %d.]", last+1)), nil
	}
	return r.output, nil
}

type writeArgs struct {
	FilePath string `json:"file_path" jsonschema:"absolute, or relative to the workspace"`
	Content  string `json:"content" jsonschema:"the whole of the file's new content"`
}

func (s *server) writeFile(ctx context.Context, session *mcp.ServerSession, args writeArgs) (string, error) {
	if args.FilePath == "" {
		return "", errNoPath
	}
	if err := s.checkpointBeforeCall(); err != nil {
		return "", err
	}
	const script = `case $1 in ?*/*) mkdir -p -- "${1%/*}" || exit; esac; cat > "$1"`
	r, err := s.runProgram(ctx, session, program{
		args:  []string{"sh", "-c", script, "write_file", s.asOperand(args.FilePath)},
		input: strings.NewReader(args.Content), lines: 1, bytes: 1,
	})
	if err == nil && r.more {
		err = errors.New("file_path is not a file")
	}
	return fmt.Sprintf("Wrote %d bytes to %s", len(args.Content), args.FilePath), cmp.Or(err, r.err())
}
