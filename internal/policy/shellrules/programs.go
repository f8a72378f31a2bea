package shellrules

import (
	"slices"
	"strings"
)

// among reports whether name is in a list with spaces between its items.
// Such lists cost nothing at start-up.
func among(name, list string) bool {
	for item := range strings.FieldsSeq(list) {
		if item == name {
			return true
		}
	}
	return false
}

// standard reports whether w names the system's program, and not one of the
// same name that the workspace could hold.
func standard(w word) bool {
	name := w.program()
	return w.is(name) || w.is("/bin/"+name) || w.is("/usr/bin/"+name)
}

func isShell(name string) bool { return among(name, "sh bash dash ash ksh mksh zsh rbash") }

// isFilter reports whether a command neither changes a file nor starts a program.
func isFilter(name string, args []word) bool {
	switch name {
	case "sort":
		return !mayHaveOption(args, "o", "--o", "--co")
	case "rg":
		return !mayHaveOption(args, "", "--pre", "--hostname-bin")
	case "printf":
		return len(args) == 0 || args[0].option() == none
	case "uniq":
		// Its second operand is a file to write.
		isOption := func(w word) bool { return len(w.lead) > 1 && w.option() == loose }
		operands := slices.DeleteFunc(slices.Clone(args), isOption)
		return len(operands) < 2 && !slices.ContainsFunc(args, func(w word) bool { return w.many })
	}
	return among(name, `: [ basename break cat cd cmp column comm continue cut diff dirname echo egrep exit false
		fgrep fold grep head jq ls nl paste popd pushd pwd readlink realpath return rev seq set sleep tac tail test tr
		true wait wc which`)
}

func mayHaveOption(args []word, letters string, long ...string) bool {
	return slices.ContainsFunc(args, func(w word) bool {
		switch {
		case w.option() == none:
			return false
		case w.unknown:
			return true
		case strings.HasPrefix(w.lead, "--"):
			return slices.ContainsFunc(long, func(start string) bool { return strings.HasPrefix(w.lead, start) })
		}
		return strings.ContainsAny(w.lead, letters)
	})
}

// steers reports whether a variable chooses the code that a command runs.
func steers(name string) bool {
	name, _, _ = strings.Cut(name, "[")
	const starts = "LD_ DYLD_ BASH GIT_CONFIG GIT_SSH GIT_EXEC XDG_CONFIG NPM_CONFIG_ npm_config_ RUSTC"
	for start := range strings.FieldsSeq(starts) {
		if strings.HasPrefix(name, start) {
			return true
		}
	}
	return strings.Contains(name, gap) || strings.HasSuffix(name, "PATH") || strings.HasSuffix(name, "PAGER") ||
		strings.HasSuffix(name, "EDITOR") || strings.HasSuffix(name, "ASKPASS") ||
		among(name, `CC CXX ENV EXECIGNORE GIT_DIR GIT_EXTERNAL_DIFF GOFLAGS HOME IFS JAVA_TOOL_OPTIONS MAKEFLAGS
			NODE_OPTIONS PERL5LIB PERL5OPT PROMPT_COMMAND PS4 PYTHONHOME RUBYLIB RUBYOPT SHELL SHELLOPTS VISUAL
			ZDOTDIR`)
}
