//go:build unix

package guess

import (
	"slices"
	"strings"
)

// paths reads the text on each side of a complaint. Of two paths the second
// comes first, since it is the one that a copy or a move writes.
func paths(before, after string) (sure, unsure []string) {
	// Rust's debug form quotes the complaint itself.
	if strings.HasSuffix(before, `"`) && strings.HasPrefix(after, `"`) {
		// Only a string field can be a path: what it puts in backquotes is code.
		return quotedStrings(strings.ReplaceAll(before[:len(before)-1], "`", "") + after[1:]), nil
	}
	if strings.HasSuffix(before, "'") && strings.HasPrefix(after, "'") {
		return nil, nil // a field such as Node's code: 'EROFS'
	}
	if sure = quotedStrings(after); sure == nil {
		sure = quotedStrings(before)
	}
	if sure != nil {
		slices.Reverse(sure)
		return sure, nil
	}
	if rest, ok := strings.CutPrefix(after, ": "); ok && strings.HasSuffix(before, ".") {
		return bothPaths(rest, " -> "), nil // java.nio.file.AccessDeniedException: PATH
	}
	if _, rest, ok := strings.Cut(after, " - "); ok && strings.HasPrefix(after, " @ ") {
		return []string{rest}, nil // Ruby
	}
	if subject, ok := strings.CutSuffix(before, ": "); ok {
		sure, unsure = subjectPaths(subject)
	} else if subject, ok := strings.CutSuffix(before, " ("); ok {
		sure, unsure = subjectPaths(subject)
	} else if rest, ok := strings.CutPrefix(after, ": "); ok {
		sure = []string{strings.TrimSpace(rest)} // zsh
	}
	if sure == nil {
		unsure = append(unsure, slashed(after)...)
	}
	return sure, unsure
}

// subjectPaths reads an unquoted "tool: verb PATH", where a path may hold spaces.
func subjectPaths(subject string) (sure, unsure []string) {
	segments := strings.Split(subject, ": ")
	segment := strings.TrimSpace(segments[len(segments)-1])
	if len(segments) > 2 && strings.HasPrefix(segment, "Cannot ") {
		return segments[len(segments)-2 : len(segments)-1], nil // tar: PATH: Cannot open
	}
	if !startsPath(segment) {
		if verb, rest := cutVerb(segment); verb != "" {
			if verb == "rename" || verb == "link" || verb == "symlink" {
				return twoOperands(rest), nil
			}
			return []string{rest}, nil
		}
		for i := range len(segment) {
			if segment[i] == ' ' && startsPath(segment[i+1:]) && !strings.Contains(segment, " -> ") {
				return []string{segment[i+1:]}, slashed(segment)
			}
		}
		if isLabel(segment) {
			return nil, nil
		}
	}
	return bothPaths(segment, " -> "), nil
}

// cutVerb finds the words that dash, git and Go put before a path.
func cutVerb(segment string) (verb, rest string) {
	first := len(segment)
	padded := " " + segment
	for _, v := range [...]string{
		"cannot create directory", "cannot create", "config file", "temporary file", "open", "openat",
		"mkdir", "mkdirat", "remove", "unlink", "unlinkat", "rename", "link", "symlink", "chmod", "chown", "chtimes",
		"truncate", "write", "read", "stat", "lstat", "fork/exec",
	} {
		if i := strings.Index(padded, " "+v+" "); i >= 0 && i < first {
			first, verb, rest = i, v, padded[i+len(v)+2:]
		}
	}
	// sed says "open temporary file PATH".
	return verb, strings.TrimPrefix(rest, "temporary file ")
}

// twoOperands splits Go's "OLD NEW".
func twoOperands(text string) []string {
	if from, to, ok := strings.Cut(text, " /"); ok {
		return []string{"/" + to, from}
	}
	return bothPaths(text, " ")
}

func bothPaths(text, between string) []string {
	if from, to, ok := strings.Cut(text, between); ok {
		return []string{to, from}
	}
	return []string{text}
}

func startsPath(text string) bool {
	return strings.HasPrefix(text, "/") || strings.HasPrefix(text, "./") ||
		strings.HasPrefix(text, "../") || strings.HasPrefix(text, "~/")
}

// isLabel tells a heading, or a call that takes no path, from a file's name.
func isLabel(segment string) bool {
	switch lower := strings.ToLower(segment); lower {
	case "error", "fatal", "panic", "warning", "bind", "connect", "socket", "eacces", "eperm", "erofs":
		return true
	default:
		for _, start := range [...]string{"cannot ", "could not ", "couldn't ", "failed ", "unable "} {
			if strings.HasPrefix(lower, start) {
				return true
			}
		}
	}
	return strings.HasSuffix(segment, "Error") || strings.HasSuffix(segment, "Exception") ||
		strings.Contains(segment, "@") && !strings.Contains(segment, "/")
}

// slashed returns the words of text that are plainly paths.
func slashed(text string) []string {
	var found []string
	for field := range strings.FieldsSeq(text) {
		if field = strings.TrimRight(strings.TrimLeft(field, "(["), ")],:;"); startsPath(field) {
			found = append(found, field)
		}
	}
	return found
}
