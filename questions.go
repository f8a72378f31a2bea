//go:build unix

package cordon

import (
	"cmp"
	"context"
	"errors"
	"os"
	"time"

	"golang.org/x/term"

	"github.com/cordon-sandbox/cordon/internal/ask/approval"
	"github.com/cordon-sandbox/cordon/internal/base/hint"
	"github.com/cordon-sandbox/cordon/internal/base/state"
	"github.com/cordon-sandbox/cordon/internal/plan/config"
)

type (
	// Question asks whether something that is blocked may go ahead. Its Target
	// is what a yes grants. Process and Reason quote the sandbox, and are not
	// to be trusted.
	Question = approval.Question
	// Answer is the reply to a Question.
	Answer = approval.Answer
	// Denial is something that was blocked, with the flag that would allow it.
	Denial = approval.Denial
	// Grant is something that an answer allowed.
	Grant = approval.Grant
)

// The answers. Anything else is Deny.
const (
	// Once holds until the command ends.
	Once = approval.Once
	// Always is saved for the workspace.
	Always = approval.Always
	Deny   = approval.Deny
)

// Report is the outcome of a command.
type Report struct {
	ExitCode int      `json:"exit_code"`
	Denials  []Denial `json:"denials"`
	Grants   []Grant  `json:"grants"`
	// Limit is the flag of a limit that the command hit, such as "--memory".
	Limit string `json:"limit,omitempty"`
	// Sandbox is the run's name in the audit log.
	Sandbox string `json:"sandbox,omitempty"`
}

// defaultAskTimeout holds wherever nobody may be watching.
const defaultAskTimeout = 2 * time.Minute

// answerer returns who answers c's questions, and how long they may take.
func (c *Cmd) answerer(settings *config.Loaded, host state.Host) (approval.Answerer, time.Duration, error) {
	timeout := cmp.Or(settings.AskTimeout, defaultAskTimeout)
	stdin, _ := c.Stdin.(*os.File)
	onTerminal := stdin != nil && term.IsTerminal(int(stdin.Fd()))
	switch {
	case c.Approve != nil:
		return approval.Answerer{Name: cmp.Or(c.Approver, "callback"), Ask: func(ctx context.Context, q Question) (Answer, error) {
			return c.Approve(ctx, q), nil
		}}, timeout, nil
	case settings.Ask == config.AskNever:
	case settings.AskWith != "":
		return approval.Program(settings.AskWith, settings.Workspace, host.Env), timeout, nil
	case settings.Ask == config.AskQueue:
		return approval.Queue{Host: host}.Answerer(func(q Question) {
			c.warn("waiting: " + q.Op + " " + q.Target + "; answer with: cordon ask answer " + q.ID + " once|always|deny")
		}), timeout, nil
	case onTerminal && (c.Foreground || settings.Ask == config.AskTerminal):
		return approval.Terminal(stdin), settings.AskTimeout, nil
	case settings.Ask == config.AskTerminal:
		tty, err := os.OpenFile("/dev/tty", os.O_RDWR, 0)
		if err != nil {
			return approval.Answerer{}, 0, hint.Wrap(errors.New("--ask tty: there is no terminal to ask on"), "use --ask queue, --ask-with or --ask never")
		}
		return approval.Terminal(tty), settings.AskTimeout, nil
	}
	return approval.Answerer{}, timeout, nil
}
