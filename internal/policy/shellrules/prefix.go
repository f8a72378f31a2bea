package shellrules

import (
	"slices"
	"strings"
)

// commonPrefix returns the prefix to save if all the commands share it.
func commonPrefix(commands []command, rules []Rule) []string {
	var common []string
	for _, c := range commands {
		prefix := safePrefix(c.words)
		// A shorter rule than the one in force would change nothing.
		if i := longest(rules, c.words); prefix != nil && i >= 0 && len(rules[i].Prefix) > len(prefix) {
			prefix = slices.Clone(rules[i].Prefix)
		}
		if prefix == nil || common != nil && !slices.Equal(common, prefix) {
			return nil
		}
		common = prefix
	}
	return common
}

// safePrefix returns the program and its subcommand, or nil where a rule for
// those would cover any command at all.
func safePrefix(words []word) []string {
	name := words[0].program()
	if words[0].unknown || name == "" || runsAnything(name) {
		return nil
	}
	program := words[0].shown
	if len(words) < 2 || !isSubcommand(words[1]) {
		if hasSubcommands(name) {
			return nil
		}
		return []string{program}
	}
	sub := words[1].shown
	switch {
	case !hasSubcommands(name) && !among(name, "make just"):
		if among(name, "cp ln mkdir mv rm rmdir tee touch") {
			return []string{program} // the word is a file's name
		}
	case among(sub, "run run-script") && among(name, "npm pnpm yarn"):
		if len(words) < 3 || !isSubcommand(words[2]) {
			return nil
		}
		return []string{program, sub, words[2].shown}
	case among(sub, "run exec x dlx"):
		return nil
	}
	return []string{program, sub}
}

func isSubcommand(w word) bool {
	return !w.unknown && w.shown != "" && w.shown[0] >= 'a' && w.shown[0] <= 'z' &&
		strings.Trim(w.shown, "abcdefghijklmnopqrstuvwxyz0123456789-_:") == ""
}

func hasSubcommands(name string) bool {
	return among(name, `apt apt-get aws az brew bundle cargo conda docker dotnet gcloud gem gh git go helm kubectl
		npm pip pip3 pipx pnpm podman poetry rustup systemctl terraform uv yarn`)
}

func runsAnything(name string) bool {
	_, wraps := wrapperFor(name)
	unversioned := strings.TrimRight(name, "0123456789.")
	return wraps || isShell(name) || name == "." || among(unversioned, `awk bun bunx chroot chrt csh deno eval find
		fish flock gawk java lua mawk node nodejs npx nsenter osascript parallel perl php pwsh pypy python Rscript
		ruby script sed source ssh strace su taskset tclsh tcsh ts-node tsx unshare uvx`)
}
