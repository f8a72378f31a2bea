//go:build unix

package cordon

import (
	"context"
	"errors"
	"os"
	"slices"
	"strings"

	"github.com/cordon-sandbox/cordon/internal/ask/approval"
	"github.com/cordon-sandbox/cordon/internal/base/hint"
	"github.com/cordon-sandbox/cordon/internal/policy"
	"github.com/cordon-sandbox/cordon/internal/policy/shellrules"
)

// Shell returns a Cmd that runs a shell line as the command rules say: it may
// be refused, asked about, or run with a writable workspace or no sandbox. With
// no rule the workspace starts read-only, unless Options.Profile says otherwise.
func Shell(ctx context.Context, line string) *Cmd {
	shell := "/bin/bash"
	if _, err := os.Stat(shell); err != nil {
		shell = "/bin/sh"
	}
	cmd := CommandContext(ctx, shell, "-c", "--", line)
	cmd.line = &line
	return cmd
}

// Shell is the package's Shell for a line that runs in the sandbox. With no
// rule, the workspace is as the sandbox's profile says.
func (s *Sandbox) Shell(ctx context.Context, line string) *Cmd {
	cmd := Shell(ctx, line)
	cmd.in = s
	return cmd
}

// judge applies the configured rules, then the saved ones, which lift no deny,
// and last those of an untrusted workspace, which only narrow.
func (r *request) judge(line string, profileGiven bool) (shellrules.Judgement, error) {
	fallback := shellrules.ReadOnly
	if (profileGiven || r.settings.ShellWritable) && !r.settings.ShellReadOnly {
		fallback = shellrules.WorkspaceWrite
	}
	configured, err := shellrules.Judge(line, r.settings.Rules, fallback)
	if err != nil || configured.Decision == shellrules.Deny {
		return configured, err
	}
	profiles, decisions := slices.Clone(r.settings.Rules), slices.Clone(r.settings.Rules)
	for _, saved := range r.saved {
		if rule := (shellrules.Rule{Prefix: saved.Prefix, Profile: saved.Profile}); saved.Profile != "" {
			profiles = append(profiles, rule)
		} else if saved.Op == approval.OpTool {
			decisions = append(decisions, rule)
		}
	}
	j, _ := shellrules.Judge(line, decisions, fallback)
	if j.Profile = configured.Profile; j.Profile == shellrules.ReadOnly {
		widened, _ := shellrules.Judge(line, profiles, fallback)
		j.Profile = widened.Profile
	}
	untrusted, _ := shellrules.Judge(line, r.settings.UntrustedRules, shellrules.WorkspaceWrite)
	if untrusted.Profile == shellrules.ReadOnly {
		j.Profile = shellrules.ReadOnly
	}
	if untrusted.Decision == shellrules.Deny || untrusted.Decision == shellrules.Ask && j.Decision != shellrules.Ask {
		j.Decision, j.Reason, j.Deciding = untrusted.Decision, untrusted.Reason, nil
	}
	return j, nil
}

// admit settles how a shell line runs, if it does.
func (r *run) admit(line string) (unconfined bool, err error) {
	j, err := r.judge(line, r.cmd.Options.Profile != "" || r.cmd.in != nil)
	if err != nil {
		return false, err
	}
	if len(j.Redirections) > 0 {
		r.desk.Note = "note that the line has a redirection: " + strings.Join(j.Redirections, ", ")
	}
	if err := r.confirm(line, j); err != nil {
		return false, err
	}
	r.mode.ReadOnly = j.Profile == shellrules.ReadOnly
	// "Always" should not make the workspace writable for every later line.
	r.desk.KeepWorkspace = &approval.Saved{Op: approval.OpTool, Target: shellLine(j.Prefix), Prefix: j.Prefix, Profile: shellrules.WorkspaceWrite}
	if len(j.Prefix) > 0 {
		r.desk.Note = strings.TrimPrefix(r.desk.Note+"; always saves a rule for `"+shellLine(j.Prefix)+"`", "; ")
	}
	return j.Profile == shellrules.Unsandboxed && r.settings.EffectiveProfile() != policy.ReadOnly && !r.settings.Stage, nil
}

func (r *run) confirm(line string, j shellrules.Judgement) error {
	fix := "change the rule in your config"
	switch j.Decision {
	case shellrules.Deny:
	case shellrules.Ask:
		q := Question{Op: approval.OpTool, Target: line, Process: "sh", Reason: strings.TrimSuffix(j.Reason+"; "+r.desk.Note, "; ")}
		if j.Profile == shellrules.Unsandboxed {
			q.Op = approval.OpUnsandboxed
		}
		var keep []approval.Saved
		for _, rule := range j.Deciding {
			keep = append(keep, approval.Saved{Op: approval.OpTool, Target: shellLine(rule.Prefix), Prefix: rule.Prefix})
		}
		if r.desk.Confirm(q, keep...) {
			return nil
		}
		fix = "answer yes on a terminal, or by --ask queue or --ask-with"
	default:
		return nil
	}
	if err := r.record(r.runRecord()); err != nil {
		return err
	}
	r.desk.Deny(Denial{Op: approval.OpTool, Target: line, Process: "sh", Rule: j.Reason, Fix: fix})
	return hint.Wrap(errors.New("the line was not run: "+j.Reason), fix)
}
