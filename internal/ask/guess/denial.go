//go:build unix

// Package guess recognises a likely sandbox denial from a finished command,
// for backends that cannot pause one. The command wrote the output, so a guess
// is only ever grounds for a question.
package guess

import (
	"slices"
	"strings"
	"syscall"
)

const (
	maxCandidates = 16
	maxLine       = 16 << 10 // room for two paths of the greatest length

	timedOut  = 124
	signalled = 128
)

// Denial reports whether a command that ended with status (its exit code, or
// 128 plus a signal) was likely stopped by the sandbox. The candidates are the
// paths that its complaints name, as printed but unquoted, best first. The
// caller checks each against the policy.
func Denial(status int, output string) (likely bool, candidates []string) {
	switch status {
	case 0, timedOut, signalled + int(syscall.SIGINT), signalled + int(syscall.SIGTERM):
		return false, nil
	}
	likely = status == signalled+int(syscall.SIGSYS)
	lines := strings.FieldsFunc(stripEscapes(output), func(r rune) bool { return r == '\n' || r == '\r' })
	// The last complaint is the likeliest to have ended the command, and a
	// read-only mount the likeliest to be the sandbox's.
	var readOnly, others, doubtful []string
	for i, line := range slices.Backward(lines) {
		line = line[max(0, len(line)-maxLine):]
		at, phrase := complaint(line)
		if at < 0 {
			continue
		}
		likely = true
		sure, unsure := paths(line[:at], line[at+len(phrase):])
		if len(sure)+len(unsure) == 0 {
			sure = nearby(lines, i)
		}
		if phrase == "read-only file system" || phrase == "erofs" {
			readOnly = collect(readOnly, sure)
		} else {
			others = collect(others, sure)
		}
		doubtful = collect(doubtful, unsure)
	}
	return likely, collect(collect(readOnly, others), doubtful)
}

// collect appends the paths that are new, up to the limit.
func collect(list, paths []string) []string {
	for _, p := range paths {
		if len(list) < maxCandidates && p != "" && !strings.Contains(p, "\x00") && !slices.Contains(list, p) {
			list = append(list, p)
		}
	}
	return list
}

// complaint finds the words of a denial in line, or returns -1.
func complaint(line string) (at int, phrase string) {
	// Only ASCII is folded, so that offsets hold for the line itself.
	folded := []byte(line)
	for i, c := range folded {
		if c >= 'A' && c <= 'Z' {
			folded[i] += 'a' - 'A'
		}
	}
	lower := string(folded)
	for _, phrase := range [...]string{
		"read-only file system", "permission denied", "operation not permitted", "device or resource busy",
		"resource busy or locked", "accessdeniedexception", "erofs", "eacces", "eperm",
	} {
		for end := len(lower); ; {
			at := strings.LastIndex(lower[:end], phrase)
			if at < 0 {
				break
			}
			// A code counts only as a whole word: "filePermissions" holds one.
			if strings.Contains(phrase, " ") || !isLetter(lower, at-1) && !isLetter(lower, at+len(phrase)) {
				return at, phrase
			}
			end = at
		}
	}
	return -1, ""
}

func isLetter(text string, i int) bool {
	return i >= 0 && i < len(text) && (text[i]|0x20 >= 'a' && text[i]|0x20 <= 'z' || text[i] == '_')
}

// nearby finds the path of a complaint that has none on its own line: cargo
// names it above a "Caused by:".
func nearby(lines []string, i int) []string {
	if i < 2 || strings.TrimSpace(lines[i-1]) != "Caused by:" {
		return nil
	}
	found := quotedStrings(lines[i-2][:min(len(lines[i-2]), maxLine)])
	slices.Reverse(found)
	return found
}
