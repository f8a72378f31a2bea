package shellrules

import (
	"slices"
	"strings"
)

// run records a command and whatever that command runs in turn.
func (s *scanner) run(words []word, input word) {
	s.depth++
	defer func() { s.depth-- }()
	if len(words) == 0 || !s.spend(len(words)) {
		return
	}
	at := len(s.commands)
	s.commands = append(s.commands, command{words: words})
	neutral := s.unwrap(words[0].program(), words[1:], input)
	s.commands[at].neutral = neutral && standard(words[0])
}

func (s *scanner) wrap() {
	s.wrapped = true
	s.complicate("one command wraps another")
}

// unwrap scans what a program runs, and reports whether it does nothing else.
func (s *scanner) unwrap(name string, args []word, input word) bool {
	if isShell(name) {
		return s.shell(args, input)
	}
	if spec, ok := wrapperFor(name); ok {
		s.wrap()
		s.wrapper(name, spec, args, input)
		return true
	}
	switch name {
	case "find":
		return s.find(args)
	case "eval":
		s.wrap()
		s.script(joined(afterDashes(args)))
		return true
	case "--":
		// The parser takes the dashes of "time -- A=1 cmd" for the command.
		s.wrapper("env", wrapperSpec{}, args, input)
	case "trap":
		s.wrap()
		if args = afterDashes(args); len(args) > 0 && args[0].option() != loose {
			s.script(args[0])
		}
		return true
	case "alias":
		s.wrap()
		for _, w := range args {
			if _, value, ok := strings.Cut(w.shown, "="); ok || w.unknown {
				s.script(word{shown: value, unknown: true})
			}
		}
	case "source", ".":
		s.wrap()
		if args = afterDashes(args); len(args) > 0 {
			s.scriptFile(args[0], input)
		}
	case "read":
		for _, w := range args {
			s.assign(w.shown)
		}
		return true
	}
	return isFilter(name, args)
}

func afterDashes(args []word) []word {
	if len(args) > 0 && args[0].is("--") {
		return args[1:]
	}
	return args
}

// shell scans the script that a shell takes from -c or from its input.
func (s *scanner) shell(args []word, input word) bool {
	var inline, fromInput, startupFile bool
	for len(args) > 0 && args[0].option() == loose {
		w, values := args[0], 0
		args = args[1:]
		if w.is("--") || w.is("-") {
			break
		}
		switch {
		case w.unknown:
			s.opaque()
		case w.is("--version"), w.is("--help"):
			return false
		case w.is("--rcfile"), w.is("--init-file"):
			values, startupFile = 1, true
		case !strings.HasPrefix(w.lead, "--"):
			inline = inline || strings.Contains(w.lead, "c")
			fromInput = fromInput || strings.Contains(w.lead, "s")
			values = strings.Count(strings.ToLower(w.lead), "o")
		}
		args = s.skip(args, values)
	}
	switch {
	case inline && len(args) > 0:
		s.script(args[0])
	case fromInput || len(args) == 0:
		s.script(input)
	default:
		if args[0].mayBe("-c") {
			s.opaque()
		}
		s.scriptFile(args[0], input)
		return false
	}
	s.wrap()
	return !startupFile
}

// scriptFile scans a script whose file is really a stream of this line.
func (s *scanner) scriptFile(file, input word) {
	switch {
	case file.is("/dev/stdin"):
		s.wrap()
		s.script(input)
	case strings.HasPrefix(file.lead, "/dev/"), strings.HasPrefix(file.lead, "/proc/"):
		s.opaque()
	}
}

// skip drops n values. One that may split could hold the command itself.
func (s *scanner) skip(args []word, n int) []word {
	n = min(n, len(args))
	if slices.ContainsFunc(args[:n], func(w word) bool { return w.many }) {
		s.opaque()
	}
	return args[n:]
}

// find scans the commands of -exec and its kin.
func (s *scanner) find(args []word) bool {
	neutral := true
	for i := 0; i < len(args); i++ {
		w, rest := args[i], args[i+1:]
		switch {
		case w.unknown:
			neutral = neutral && w.option() == none
			if (w.mayBe("-exec") || w.mayBe("-execdir")) && (w.many || len(rest) > 0 && rest[0].option() != loose) {
				s.opaque()
			}
		case among(w.shown, "-delete -fls -fprint -fprint0 -fprintf"):
			neutral = false
		case among(w.shown, "-exec -execdir -ok -okdir"):
			var inner []word
			for k, arg := range rest {
				if arg.is(";") || arg.is("+") && k > 0 && rest[k-1].is("{}") {
					break
				}
				arg.operand = arg.is("{}")
				inner = append(inner, arg.replacing("{}"))
			}
			i += len(inner) + 1
			s.wrap()
			s.run(inner, anything())
		}
	}
	return neutral
}

// wrapper scans the command that follows a wrapper's own arguments.
func (s *scanner) wrapper(name string, spec wrapperSpec, args []word, input word) {
	options, args := s.options(spec, args)
	args = s.skip(args, spec.operands)
	switch name {
	case "command":
		if _, lookup := options.get("v V"); lookup {
			return
		}
	case "env", "sudo", "doas":
		if split, ok := options.get("S --split-string"); ok && name == "env" {
			s.splitString(split, args)
			return
		}
		for len(args) > 0 && strings.Contains(args[0].lead, "=") {
			variable, _, _ := strings.Cut(args[0].lead, "=")
			s.assign(variable)
			args = args[1:]
		}
		if _, shell := options.get("s i --shell --login"); shell && name != "env" && len(args) == 0 {
			s.script(input)
		}
	case "watch":
		if _, direct := options.get("x --exec"); !direct {
			s.script(joined(args))
			return
		}
	case "xargs":
		args, input = s.xargs(options, args), anything()
	}
	s.run(args, input)
}

// splitString scans env -S, whose quoting is near enough to the shell's but
// for its backslashes.
func (s *scanner) splitString(split word, rest []word) {
	split.unknown = split.unknown || strings.Contains(split.shown, `\`)
	words := []word{literal("env"), split}
	for _, w := range rest {
		w.shown = "'" + strings.ReplaceAll(w.shown, "'", `'\''`) + "'"
		words = append(words, w)
	}
	s.script(joined(words))
}

// xargs returns the command with a place for what xargs reads.
func (s *scanner) xargs(options optionList, args []word) []word {
	if len(args) == 0 {
		return nil
	}
	args = slices.Clone(args)
	mark, replaces := options.get("I J i --replace")
	if mark.unknown {
		s.opaque()
	}
	if mark.shown == "" {
		mark = literal("{}")
	}
	if replaces {
		for i, w := range args {
			args[i] = w.replacing(mark.shown)
		}
	}
	// A later count turns replacement off again.
	if _, counted := options.get("L l n --max-lines --max-args"); counted || !replaces {
		args = append(args, anything())
	}
	return args
}
