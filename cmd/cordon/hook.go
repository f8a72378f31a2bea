//go:build unix

package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/cordon-sandbox/cordon/internal/ask/approval"
	"github.com/cordon-sandbox/cordon/internal/ask/audit"
	"github.com/cordon-sandbox/cordon/internal/base/hint"
	"github.com/cordon-sandbox/cordon/internal/base/paths"
	"github.com/cordon-sandbox/cordon/internal/base/state"
	"github.com/cordon-sandbox/cordon/internal/front/hook"
	"github.com/cordon-sandbox/cordon/internal/plan/compose"
	"github.com/cordon-sandbox/cordon/internal/plan/config"
	"github.com/cordon-sandbox/cordon/internal/policy/shellrules"
)

const (
	// hookBlocks is the one failure after which an agent does not run the original command.
	hookBlocks exitStatus = 2
	// hookDeadline comes before the agent's own, at which it would run it too.
	hookDeadline = 20 * time.Second
)

func newHook() *cobra.Command {
	command := &cobra.Command{
		Use:   "hook [flags] AGENT",
		Short: "Sandbox each shell call of an agent that itself runs outside",
		Long: `Answer a hook event of gemini, claude or codex on stdin, so that the shell call
runs under the command rules in one kept sandbox for that conversation.

Any failure exits 2, which makes the agent drop the call.`,
		Example: "  cordon hook install claude\n  cordon hook install --allow-registry npm gemini",
		Args:    cobra.ArbitraryArgs,
	}
	command.AddCommand(newHookInstall(), newHookUninstall(), newHookRun())
	parse := addHookArgs(command)
	command.RunE = func(_ *cobra.Command, args []string) error {
		return blockOnFailure(func() error {
			given, err := parse(args)
			if given == nil {
				return err
			}
			return given.answer()
		})
	}
	return command
}

// hookArgs is a command line of policy flags and an agent's name.
type hookArgs struct {
	agent    hook.Agent
	settings config.Settings
	words    []string
}

// addHookArgs leaves the parsing to its result, which keeps the words as they
// were typed. That returns nil after an error, or after showing the help.
func addHookArgs(command *cobra.Command) func([]string) (*hookArgs, error) {
	policy, flags := addKeyFlags(command), command.Flags()
	command.DisableFlagParsing, command.ValidArgs = true, hook.Names()
	return func(words []string) (*hookArgs, error) {
		if err := flags.Parse(words); err != nil {
			return nil, hint.Wrap(err, "see `cordon hook --help`")
		}
		if flags.Changed("help") {
			return nil, command.Help()
		}
		if flags.NArg() != 1 {
			return nil, hint.Wrap(errors.New("a hook is for one agent"), "name one of "+strings.Join(hook.Names(), ", "))
		}
		agent, err := hook.Find(flags.Arg(0))
		if err != nil {
			return nil, err
		}
		return &hookArgs{agent, policy.settings, words}, nil
	}
}

// blockOnFailure turns an error, a panic or a hang into hookBlocks.
func blockOnFailure(work func() error) error {
	done := make(chan error, 1)
	go func() {
		defer func() {
			if cause := recover(); cause != nil {
				done <- fmt.Errorf("the hook crashed: %v", cause)
			}
		}()
		done <- work()
	}()
	var err error
	select {
	case err = <-done:
	case <-time.After(hookDeadline):
		err = errors.New("the hook had no answer after " + hookDeadline.String())
	}
	if err == nil {
		return nil
	}
	say(err.Error())
	return hookBlocks
}

// answer starts no sandbox: that is left to the rewritten command, which fails closed.
func (h *hookArgs) answer() error {
	event, err := io.ReadAll(os.Stdin)
	if err != nil {
		return err
	}
	call, err := h.agent.Parse(event)
	// An agent that runs inside Cordon brings the user's hooks along.
	if call == nil || os.Getenv(compose.SandboxVariable) != "" {
		return err
	}
	host, err := state.Current()
	if err != nil {
		return err
	}
	if err := hook.RecordOf(host, call.Sandbox).Update(func(c *hook.Conversation) (err error) {
		if c.Workspace == "" {
			c.Workspace, err = config.Workspace(call.Project, call.Project, host)
		}
		c.Args, h.settings.Workspace = h.words, c.Workspace
		return err
	}); err != nil {
		return err
	}
	loaded, err := config.Load(h.settings, h.settings.Workspace, host)
	if err != nil {
		return err
	}
	self, err := os.Executable()
	if err != nil {
		return err
	}
	if paths.Within(paths.Real(self), loaded.Workspace) {
		return hint.Wrap(fmt.Errorf("%q is in the workspace, where a command could replace it", self), "install the hook from a cordon elsewhere")
	}
	answer := call.Rewrite(self)
	for _, rules := range [][]shellrules.Rule{loaded.Rules, loaded.UntrustedRules} {
		judged, err := shellrules.Judge(call.Line, rules, shellrules.WorkspaceWrite)
		if err != nil {
			return err
		}
		if judged.Decision == shellrules.Deny {
			if err := recordRefusal(host, call, judged.Reason); err != nil {
				return err
			}
			answer = call.Deny("Cordon did not run the line: " + judged.Reason)
			break
		}
	}
	_, err = fmt.Println(answer)
	return err
}

func recordRefusal(host state.Host, call *hook.Call, reason string) error {
	log, err := audit.Open(host.AuditDir(), compose.SecretValues(os.Environ()))
	if err != nil {
		return err
	}
	return log.Append(audit.Record{Kind: audit.KindDenial, Sandbox: call.Sandbox, Op: approval.OpTool, Target: call.Line, Process: "sh", Rule: reason})
}
