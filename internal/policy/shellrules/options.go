package shellrules

import (
	"slices"
	"strings"
)

// wrapperSpec says where a wrapper's own arguments end.
type wrapperSpec struct {
	short    string // letters that take a value
	attached string // letters that take one only within the same word
	long     string // long options that take a value
	operands int    // words between the options and the command
}

func wrapperFor(name string) (wrapperSpec, bool) {
	switch name {
	case "builtin", "busybox", "command", "nohup", "setsid":
		return wrapperSpec{}, true
	case "doas":
		return wrapperSpec{short: "aCu"}, true
	case "env":
		return wrapperSpec{short: "aCPSu", long: "--argv0 --chdir --split-string --unset"}, true
	case "exec":
		return wrapperSpec{short: "a"}, true
	case "ionice":
		return wrapperSpec{short: "cn", long: "--class --classdata"}, true
	case "nice":
		return wrapperSpec{short: "n", long: "--adjustment"}, true
	case "stdbuf":
		return wrapperSpec{short: "eio", long: "--error --input --output"}, true
	case "sudo":
		return wrapperSpec{short: "aCcDghpRrTtUu", long: `--chdir --chroot --close-from --command-timeout
			--group --host --other-user --prompt --role --type --user`}, true
	case "time":
		return wrapperSpec{short: "fo", long: "--format --output"}, true
	case "timeout":
		return wrapperSpec{short: "ks", long: "--kill-after --signal", operands: 1}, true
	case "watch":
		return wrapperSpec{short: "nq", attached: "d", long: "--equexit --interval"}, true
	case "xargs":
		return wrapperSpec{short: "adEIJLnPRSs", attached: "eil", long: `--arg-file --delimiter --max-args
			--max-chars --max-procs --process-slot-var`}, true
	}
	return wrapperSpec{}, false
}

// option is named by one letter, or by two dashes and a word.
type option struct {
	name  string
	value word
}

type optionList []option

// get returns the value of the last option with one of the names.
func (l optionList) get(names string) (word, bool) {
	for _, o := range slices.Backward(l) {
		if abbreviates(o.name, names) {
			return o.value, true
		}
	}
	return word{}, false
}

// abbreviates follows getopt, which accepts any start of a long option.
func abbreviates(name, names string) bool {
	return slices.ContainsFunc(strings.Fields(names), func(full string) bool { return strings.HasPrefix(full, name) })
}

// options splits a wrapper's options from the words after them.
func (s *scanner) options(spec wrapperSpec, args []word) (optionList, []word) {
	var list optionList
	for len(args) > 0 && strings.HasPrefix(args[0].lead, "-") {
		w := args[0]
		args = args[1:]
		if w.is("--") {
			return list, args
		}
		found, wantsValue := spec.read(w)
		if wantsValue && len(args) > 0 {
			found[len(found)-1].value = args[0]
			args = s.skip(args, 1)
		}
		if w.many || w.unknown && !strings.Contains(w.lead, "=") {
			s.opaque()
		}
		list = append(list, found...)
	}
	if len(args) > 0 && args[0].option() == maybe && args[0].program() == "" {
		s.opaque()
	}
	return list, args
}

// read returns the options in one word, and whether the next word is a value.
func (spec wrapperSpec) read(w word) (found optionList, wantsValue bool) {
	if strings.HasPrefix(w.shown, "--") {
		name, value, given := strings.Cut(w.shown, "=")
		return optionList{{name, word{shown: value, unknown: w.unknown}}}, !given && abbreviates(name, spec.long)
	}
	for i := 1; i < len(w.shown); i++ {
		letter, rest := w.shown[i:i+1], w.shown[i+1:]
		if strings.Contains(spec.short+spec.attached, letter) {
			takesNext := rest == "" && strings.Contains(spec.short, letter)
			return append(found, option{letter, word{shown: rest, unknown: w.unknown}}), takesNext
		}
		found = append(found, option{name: letter})
	}
	return found, false
}
