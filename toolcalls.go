//go:build unix

package cordon

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"sync"

	"github.com/cordon-sandbox/cordon/internal/ask/approval"
	"github.com/cordon-sandbox/cordon/internal/ask/audit"
	"github.com/cordon-sandbox/cordon/internal/base/hint"
	"github.com/cordon-sandbox/cordon/internal/net/network"
	"github.com/cordon-sandbox/cordon/internal/net/toolgate"
	"github.com/cordon-sandbox/cordon/internal/policy/shellrules"
	"github.com/cordon-sandbox/cordon/internal/policy/toolrules"
)

// toolCalls decides the tool calls that models send to one sandbox.
type toolCalls struct {
	request *request
	lists   toolrules.Lists
	// strict is set where a call that slipped by unread would break a promise.
	strict bool
	// numbering keeps the labels of checkpoints apart.
	numbering sync.Mutex
}

func (r *request) toolCalls() (*toolCalls, error) {
	s := r.settings
	if s.Checkpoints && !s.Keep {
		return nil, hint.Wrap(errors.New("--checkpoints needs a kept sandbox to hold them"), "add --keep --name NAME")
	}
	lists, err := toolrules.ParseLists(s.ExcludeTools, s.OnlyTools)
	return &toolCalls{request: r, lists: lists, strict: len(s.Rules)+len(s.UntrustedRules) > 0 || !lists.Empty() || s.Checkpoints}, err
}

// addModelHosts lists the hosts that are intercepted although they have no secret or request rule.
func (p *Plan) addModelHosts() {
	models, warnings := network.ModelHosts(p.composed)
	for _, host := range models {
		p.Routes = append(p.Routes, "read tool calls from "+host.String())
	}
	p.Warnings, p.Notes = append(p.Warnings, warnings...), append(p.Notes, warnings...)
}

// gate returns the gate of one connection, whose questions go to desk.
func (t *toolCalls) gate(desk *approval.Desk, host, process string) *toolgate.Gate {
	return &toolgate.Gate{
		Tools: t.lists, Strict: t.strict,
		Decide: func(ctx context.Context, call toolgate.Call) error { return t.decide(ctx, desk, process, call) },
		Unread: func(why error) error {
			outcome := "unread"
			if t.strict {
				outcome = "refused"
				desk.Deny(Denial{
					Op: approval.OpTool, Target: "a reply from " + host, Process: process, Rule: why.Error(),
					Fix: "only a sandbox with no command rules, tool lists or --checkpoints takes an unreadable reply",
				})
			}
			return desk.Record(audit.Record{Kind: audit.KindTool, Target: host, Process: process, Outcome: outcome, Reason: why.Error()})
		},
	}
}

func (t *toolCalls) decide(ctx context.Context, desk *approval.Desk, process string, call toolgate.Call) error {
	record := audit.Record{Kind: audit.KindTool, Op: call.Name, Target: call.Subject(), Process: process, Outcome: "allowed"}
	why, fix := t.objection(ctx, desk, process, call)
	if why == "" && t.request.settings.Checkpoints {
		if label, err := t.checkpoint(call); err != nil {
			why, fix = "no checkpoint could be taken: "+err.Error(), "mend that, or leave out --checkpoints"
		} else {
			record.Reason = "checkpoint " + label
		}
	}
	if why != "" {
		record.Outcome, record.Rule = "refused", why
	}
	if err := desk.Record(record); err != nil && why == "" {
		why, fix = "it could not be written to the audit log", "make room, or point XDG_STATE_HOME at a folder that you can write"
	}
	if why == "" {
		return nil
	}
	target, _ := call.Line()
	if target == "" {
		target = call.Name
	}
	desk.Deny(Denial{Op: approval.OpTool, Target: target, Process: process, Rule: why, Fix: fix})
	return errors.New(why)
}

// objection returns why a call may not run and how to allow it, or two empty strings.
func (t *toolCalls) objection(ctx context.Context, desk *approval.Desk, process string, call toolgate.Call) (why, fix string) {
	if !t.hasRules() && t.lists.Empty() {
		return "", ""
	}
	steps, err := call.Steps()
	if err != nil {
		return err.Error(), rephrase
	}
	for _, step := range steps {
		if why, fix = t.lists.Check(step.Tool, step.Line); why != "" {
			if step.Tool != call.Name {
				why = "its script calls " + step.Tool + ", and " + why
			}
			return why, fix
		}
	}
	for _, step := range steps {
		if why, fix = t.ruling(ctx, desk, process, step); why != "" {
			return why, fix
		}
	}
	return "", ""
}

const rephrase = "have the model write the command more simply"

func (t *toolCalls) hasRules() bool {
	return len(t.request.settings.Rules)+len(t.request.settings.UntrustedRules) > 0
}

// ruling is the objection of the command rules to one step.
func (t *toolCalls) ruling(ctx context.Context, desk *approval.Desk, process string, step toolgate.Step) (why, fix string) {
	if step.Line == "" || !t.hasRules() {
		return "", ""
	}
	var err error
	// An "always" holds from the next call on.
	current := &request{host: t.request.host, settings: t.request.settings}
	if current.saved, err = current.store().List(); err != nil {
		return err.Error(), "see `cordon grants ls`"
	}
	j, err := current.judge(step.Line, true)
	switch {
	case err != nil:
		return err.Error(), rephrase
	case j.Decision == shellrules.Deny:
		return j.Reason, "change the rule in your config"
	case j.Decision != shellrules.Ask:
		return "", ""
	case !desk.CanAsk():
		return j.Reason + ", and there is nobody to ask", "answer yes on a terminal, or by --ask queue or --ask-with"
	}
	var keep []approval.Saved
	for _, rule := range j.Deciding {
		keep = append(keep, approval.Saved{Op: approval.OpTool, Target: shellLine(rule.Prefix), Prefix: rule.Prefix})
	}
	q := Question{Op: approval.OpTool, Target: step.Line, Process: process, Reason: "the model calls " + step.Tool + "; " + j.Reason}
	if !desk.ConfirmWhile(ctx, q, keep...) {
		return j.Reason + ", and the user did not agree", "answer once or always"
	}
	return "", ""
}

// checkpoint takes one whose label starts with the next free number.
func (t *toolCalls) checkpoint(call toolgate.Call) (label string, err error) {
	t.numbering.Lock()
	defer t.numbering.Unlock()
	sandbox, err := OpenSandbox(t.request.settings.Name)
	if err != nil {
		return "", err
	}
	earlier, err := sandbox.Checkpoints()
	if err != nil {
		return "", err
	}
	last := uint64(0)
	for _, c := range earlier {
		digits, _, _ := strings.Cut(c.Label, "-")
		if n, err := strconv.ParseUint(digits, 10, 24); err == nil {
			last = max(last, n)
		}
	}
	taken, err := sandbox.Checkpoint(fmt.Sprintf("%d-%s", last+1, call.Label()))
	return taken.Label, err
}
