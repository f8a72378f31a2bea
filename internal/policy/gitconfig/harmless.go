package gitconfig

import (
	"slices"
	"strconv"
	"strings"
	"unicode"
)

// harmless is the allow-list. A key belongs here only if no value that passes
// makes git run a program, obey, send or write a chosen file, or drop a safety check.
func harmless(e Entry) bool {
	if e.Subsection == "" {
		return harmlessPreference(e.Name(), e.Value)
	}
	switch e.Section {
	case "remote":
		// Git uses the name of a remote that has no URL as its URL.
		return ordinaryURL(e.Subsection) && harmlessRemote(e.Key, e.Value)
	case "branch":
		return isArgument(e.Subsection) && harmlessBranch(e.Key, e.Value)
	case "submodule":
		return isSubmoduleName(e.Subsection) && harmlessSubmodule(e.Key, e.Value)
	case "gc": // the subsection is a pattern of refs
		isExpiry := e.Key == "reflogexpire" || e.Key == "reflogexpireunreachable"
		return isText(e.Subsection) && isExpiry && isNever(e.Value)
	case "lfs":
		return e.Key == "access" && isWord(e.Value) || e.Key == "locksverify" && isBool(e.Value)
	}
	return false
}

func harmlessRemote(key, value string) bool {
	switch key {
	case "url", "pushurl":
		return ordinaryURL(value)
	case "fetch", "push", "partialclonefilter", "gh-resolved":
		return isArgument(value)
	case "mirror", "promisor", "prune", "prunetags", "skipdefaultupdate", "skipfetchall":
		return isBool(value)
	case "followremotehead":
		return isWord(value)
	case "tagopt":
		return value == "--tags" || value == "--no-tags"
	}
	return false
}

func harmlessBranch(key, value string) bool {
	switch key {
	case "remote", "pushremote":
		return ordinaryURL(value) // a remote's name reads as a relative path
	case "merge", "vscode-merge-base", "gh-merge-base", "github-pr-owner-number", "github-pr-base-branch":
		return isArgument(value)
	case "rebase":
		return isWord(value)
	case "description":
		return !strings.ContainsFunc(value, func(r rune) bool { return unicode.IsControl(r) && r != '\n' && r != '\t' })
	}
	return false
}

func harmlessSubmodule(key, value string) bool {
	switch key {
	case "url":
		return ordinaryURL(value)
	case "active", "shallow":
		return isBool(value)
	case "branch":
		return isArgument(value)
	case "ignore", "fetchrecursesubmodules":
		return isWord(value)
	case "update": // "!command" runs a program
		return value == "checkout" || value == "rebase" || value == "merge" || value == "none"
	}
	return false
}

func harmlessPreference(name, value string) bool {
	switch name {
	case "core.repositoryformatversion", "lfs.repositoryformatversion":
		return value == "0" || value == "1"
	case "extensions.objectformat", "extensions.compatobjectformat":
		return value == "sha1" || value == "sha256"
	case "extensions.refstorage": // other values can name a folder
		return value == "files" || value == "reftable"
	case "extensions.partialclone", "remote.pushdefault", "checkout.defaultremote":
		return ordinaryURL(value)
	case "user.name", "user.email", "author.name", "author.email", "committer.name", "committer.email":
		return isText(value)
	case "init.defaultbranch", "submodule.active", "branch.sort", "tag.sort", "log.date", "blame.date",
		"log.excludedecoration", "versionsort.suffix", "merge.suppressdest":
		return isText(value)
	case "user.signingkey": // it chooses a key, and neither whether to sign nor with what program
		return value == "" || isArgument(value)
	case "blame.ignorerevsfile": // git quotes a line of it in an error, so it is the usual file or none
		return value == "" || strings.TrimPrefix(value, ":(optional)") == ".git-blame-ignore-revs"
	case "gc.reflogexpire", "gc.reflogexpireunreachable", "gc.pruneexpire":
		return isLongAge(value)
	case "gc.logexpiry", "gc.rerereresolved", "gc.rerereunresolved":
		return isArgument(value) && consistsOf(value, "-.: ")
	case "core.fsmonitor": // git before 2.36 runs any value as a command, so "no" and "off" will not do
		return value == "false" || value == ""

	case "core.bare", "core.filemode", "core.symlinks", "core.ignorecase", "core.precomposeunicode",
		"core.sparsecheckout", "core.sparsecheckoutcone", "core.quotepath", "core.longpaths",
		"core.preloadindex", "core.trustctime", "core.commitgraph", "core.multipackindex",
		"extensions.worktreeconfig", "extensions.relativeworktrees", "worktree.userelativepaths",
		"index.sparse", "feature.manyfiles", "user.useconfigonly", "submodule.recurse",
		"receive.denynonfastforwards", "pull.autostash", "merge.autostash",
		"push.autosetupremote", "push.followtags", "fetch.prune", "fetch.prunetags", "fetch.writecommitgraph",
		"rebase.autostash", "rebase.autosquash", "rebase.updaterefs", "rerere.enabled", "rerere.autoupdate",
		"status.short", "status.branch", "status.showstash", "diff.mnemonicprefix", "diff.noprefix",
		"log.follow", "log.abbrevcommit", "grep.linenumber", "gc.autodetach", "maintenance.auto",
		"am.keepcr", "am.threeway", "blame.blankboundary", "blame.showemail", "blame.showroot",
		"blame.markignoredlines", "blame.markunblamablelines", "checkout.guess", "color.pager", "commit.status",
		"diff.indentheuristic", "diff.relative", "diff.suppressblankempty", "gc.cruftpacks", "gc.writecommitgraph",
		"grep.column", "grep.extendedregexp", "grep.fullname", "log.mailmap", "log.showroot", "merge.stat",
		"rebase.abbreviatecommands", "rebase.forkpoint", "rebase.stat", "repack.writebitmaps", "revert.reference",
		"stash.showincludeuntracked", "stash.showpatch", "stash.showstat",
		"status.aheadbehind", "status.displaycommentprefix", "status.relativepaths":
		return isBool(value)
	case "commit.gpgsign", "tag.gpgsign", "tag.forcesignannotated", "log.showsignature":
		// On would start a signing program.
		return isFalse(value)

	case "core.sharedrepository": // never to everybody
		return value == "0" || value == "1" || value == "umask" || value == "group"
	case "core.whitespace", "diff.wserrorhighlight", "diff.colormovedws", "diff.dirstat",
		"column.ui", "column.branch", "column.status", "column.tag":
		return consistsOf(value, "-,= ")
	case "core.logallrefupdates", "core.autocrlf", "core.safecrlf", "core.eol", "core.abbrev",
		"core.untrackedcache", "core.compression", "core.checkstat", "index.version",
		"pull.rebase", "pull.ff", "push.default", "push.recursesubmodules", "fetch.recursesubmodules", "fetch.parallel",
		"merge.ff", "merge.conflictstyle", "merge.log", "merge.renames", "merge.renamelimit",
		"branch.autosetupmerge", "branch.autosetuprebase", "commit.verbose", "commit.cleanup",
		"diff.algorithm", "diff.renames", "diff.renamelimit", "diff.context", "diff.colormoved", "diff.submodule",
		"log.decorate", "color.ui", "color.diff", "color.status", "color.branch", "color.grep", "color.interactive",
		"apply.whitespace", "apply.ignorewhitespace", "blame.coloring", "checkout.workers", "diff.interhunkcontext",
		"diff.statgraphwidth", "fetch.output", "grep.patterntype", "grep.threads", "index.threads", "log.diffmerges",
		"merge.directoryrenames", "merge.verbosity", "rebase.missingcommitscheck",
		"status.showuntrackedfiles", "status.renames", "status.renamelimit",
		"gc.aggressivedepth", "gc.aggressivewindow", "gc.autopacklimit", "gc.bigpackthreshold", "gc.packrefs",
		"pack.compression", "pack.deltacachesize", "pack.depth", "pack.packsizelimit", "pack.window",
		"pack.windowmemory",
		"gc.auto", "pack.threads", "protocol.version", "http.postbuffer":
		return isWord(value)
	}
	return strings.HasPrefix(name, "advice.") && isBool(value)
}

func isFalse(value string) bool {
	return slices.Contains([]string{"false", "no", "off", "0", ""}, strings.ToLower(value))
}

func isBool(value string) bool {
	return isFalse(value) || slices.Contains([]string{"true", "yes", "on", "1"}, strings.ToLower(value))
}

// isWord accepts a boolean, a number or one of a key's named choices.
func isWord(value string) bool { return consistsOf(value, "-") }

// isText accepts what is safe to print and to store on one line.
func isText(value string) bool { return !strings.ContainsFunc(value, unicode.IsControl) }

// isArgument accepts text that no program would take for an option.
func isArgument(value string) bool { return value != "" && value[0] != '-' && isText(value) }

// isSubmoduleName refuses names that lead out of .git/modules.
func isSubmoduleName(name string) bool {
	parts := strings.FieldsFunc(name, func(r rune) bool { return r == '/' || r == '\\' })
	return isArgument(name) && !slices.Contains(parts, "..")
}

// consistsOf reports whether s holds only ASCII letters, digits and punctuation.
func consistsOf(s, punctuation string) bool {
	for _, c := range []byte(s) {
		if !isLetter(c) && !isDigit(c) && strings.IndexByte(punctuation, c) < 0 {
			return false
		}
	}
	return true
}

func isNever(value string) bool { return value == "never" || value == "false" }

// isLongAge accepts "never", and 30 days or more, as in "90 days" or "3.months.ago". A shorter
// one would have the host's git throw away work that the user could still want back.
func isLongAge(value string) bool {
	words := strings.FieldsFunc(strings.TrimSuffix(value, "ago"), func(r rune) bool { return r == '.' || r == ' ' })
	if len(words) != 2 {
		return isNever(value)
	}
	// Git takes a longer number for a year or a time.
	count, err := strconv.ParseUint(words[0], 10, 9)
	days := map[string]uint64{"day": 1, "week": 7, "month": 30, "year": 365}[strings.TrimSuffix(words[1], "s")]
	const longest = 40 * 365
	return err == nil && words[0][0] != '0' && count*days >= 30 && count*days <= longest
}
