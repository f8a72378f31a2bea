package deputy

import (
	"bytes"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/cordon-sandbox/cordon/internal/linux"
	"github.com/cordon-sandbox/cordon/internal/policy"
	"github.com/cordon-sandbox/cordon/internal/wire"
)

// gitCommand describes the git command that pid is, or is a helper of. A git
// that a command could have written does not count.
func (c *call) gitCommand(pid int) *wire.GitCommand {
	isGit := func(pid int) bool {
		program, err := linux.Readlink(c.proc, strconv.Itoa(pid)+"/exe")
		if err != nil || filepath.Base(program) != "git" {
			return false
		}
		c.mu.Lock()
		defer c.mu.Unlock()
		return !c.decide(policy.Target{Path: program}).Allowed()
	}
	if !isGit(pid) {
		return nil
	}
	for {
		parent := int(linux.Field(linux.ProcFile(pid, "status"), "PPid", 10))
		if !isGit(parent) {
			break
		}
		pid = parent
	}
	// The start time tells this process from a later one with its id.
	stat := linux.ProcFile(pid, "stat")
	fields := strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:]))
	const startTime = 19
	if len(fields) <= startTime {
		return nil
	}
	args := strings.Split(string(linux.ProcFile(pid, "cmdline")), "\x00")
	return &wire.GitCommand{Process: strconv.Itoa(pid) + "@" + fields[startTime], Verb: gitVerb(args)}
}

func gitVerb(args []string) string {
	const longest = 32
	for i := 1; i < len(args); i++ {
		switch {
		case slices.Contains([]string{"-C", "-c", "--git-dir", "--work-tree", "--namespace"}, args[i]):
			i++
		case !strings.HasPrefix(args[i], "-"):
			return args[i][:min(len(args[i]), longest)]
		}
	}
	return ""
}
