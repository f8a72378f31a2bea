package gemini

import (
	"cmp"
	"strings"

	"github.com/cordon-sandbox/cordon/internal/policy"
)

// Args is what Gemini's command line says of the sandbox.
type Args struct {
	Sandbox Switch
	Yolo    bool
	// ApprovalMode is empty, default, plan, auto_edit or yolo.
	ApprovalMode       string
	Extensions         []string
	IncludeDirectories []string
}

// ParseArgs picks out the flags that bear on the sandbox, and leaves the rest for Gemini to judge.
func ParseArgs(words []string) (Args, error) {
	var args Args
	for len(words) > 0 && words[0] != "--" {
		flag, value, hasValue := strings.Cut(words[0], "=")
		words = words[1:]
		// next takes the flag's value. As in Gemini, another flag is never one.
		next := func() (taken string) {
			if hasValue {
				return value
			}
			if len(words) > 0 && !strings.HasPrefix(words[0], "-") {
				taken, words = words[0], words[1:]
			}
			return taken
		}
		position := func() Switch {
			if hasValue || len(words) > 0 && (words[0] == "true" || words[0] == "false") {
				return cmp.Or(ParseSwitch(next()), On)
			}
			return On
		}
		switch flag {
		case "-s", "--sandbox":
			args.Sandbox = position()
		case "--no-sandbox":
			args.Sandbox = Off
		case "-y", "--yolo":
			args.Yolo = position() == On
		case "--approval-mode", "--approvalMode":
			mode, err := policy.Choose("--approval-mode", next(), []string{"default", "plan", "auto_edit", "yolo"})
			if err != nil {
				return Args{}, err
			}
			args.ApprovalMode = mode
		case "-e", "--extensions":
			args.Extensions = append(args.Extensions, SplitList(next())...)
		case "--include-directories", "--includeDirectories":
			args.IncludeDirectories = append(args.IncludeDirectories, SplitList(next())...)
		default:
			args.readBundle(flag)
		}
	}
	if args.Yolo {
		args.ApprovalMode = cmp.Or(args.ApprovalMode, "yolo")
	}
	args.Yolo = args.Yolo || args.ApprovalMode == "yolo"
	return args, nil
}

// readBundle reads one-letter flags that are run together, as in -syp.
func (a *Args) readBundle(flag string) {
	letters, isFlag := strings.CutPrefix(flag, "-")
	if !isFlag || strings.Trim(letters, "sydlmpiorwe") != "" {
		return
	}
	if strings.Contains(letters, "s") {
		a.Sandbox = On
	}
	a.Yolo = a.Yolo || strings.Contains(letters, "y")
}
