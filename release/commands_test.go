//go:build linux

package release

import (
	"slices"
	"strings"
	"testing"

	"github.com/cordon-sandbox/cordon/internal/testbed"
)

func TestCommandsAndFlagsStay(t *testing.T) {
	t.Parallel()
	lines := listCommand(t, testbed.Target{User: testbed.Users()[0]}.New(t), nil)
	wantListed(t, "commands.txt", func([]string) []string { return lines })
}

// listCommand describes a command and those beneath it. It asks as a shell's
// completion does, which does not depend on the layout of the help.
func listCommand(t *testing.T, f *testbed.Fixture, path []string) []string {
	name := strings.Join(append([]string{"cordon"}, path...), " ")
	lines := []string{name}
	var long string
	// Each short form follows its long one.
	for _, flag := range completions(f, slices.Concat(path, []string{"-"})) {
		if !strings.HasPrefix(flag, "--") {
			lines = append(lines, name+" "+long+" is also "+flag)
			continue
		}
		long = flag
		// With --help the command never runs, but its flags are still parsed.
		switch r := f.Cordon(slices.Concat(path, []string{"--help", flag})...); {
		case r.Code == 0:
			lines = append(lines, name+" "+flag)
		case strings.Contains(r.Stderr, "needs an argument"):
			lines = append(lines, name+" "+flag+" VALUE")
		default:
			t.Fatalf("cannot tell whether %s takes a value\n%s", flag, r)
		}
	}
	// The topics of help are the commands, without the arguments that a command may offer.
	for _, sub := range completions(f, slices.Concat([]string{"help"}, path, []string{""})) {
		lines = append(lines, listCommand(t, f, slices.Concat(path, []string{sub}))...)
	}
	return lines
}

func completions(f *testbed.Fixture, words []string) []string {
	offered := strings.Fields(f.Cordon(append([]string{"__completeNoDesc"}, words...)...).WantExit(0).Stdout)
	return slices.DeleteFunc(offered, func(word string) bool { return strings.HasPrefix(word, ":") })
}
