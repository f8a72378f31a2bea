//go:build unix

package cordon

import (
	"cmp"
	"context"
	"errors"
	"strconv"
	"strings"

	"github.com/cordon-sandbox/cordon/internal/ask/approval"
	"github.com/cordon-sandbox/cordon/internal/ask/audit"
	"github.com/cordon-sandbox/cordon/internal/ask/guess"
	"github.com/cordon-sandbox/cordon/internal/base/hint"
	"github.com/cordon-sandbox/cordon/internal/core/supervisor"
	"github.com/cordon-sandbox/cordon/internal/net/network"
	"github.com/cordon-sandbox/cordon/internal/plan/compose"
	"github.com/cordon-sandbox/cordon/internal/policy"
	"github.com/cordon-sandbox/cordon/internal/proto/backend"
)

func (r *run) startConfined() (started *attempt, err error) {
	err = r.firstAvailable(func(tier backend.Backend) (err error) {
		started, err = r.startOn(tier)
		return err
	})
	return started, err
}

// booted is a sandbox that is being built, with its way out.
type booted struct {
	plan    *compose.Plan
	sandbox *supervisor.Sandbox
	net     *network.Network
	// lookout is nil where protected names are enforced.
	lookout *compose.Lookout
	copies  *copies
}

// reportUnprotected tells of the protected paths that have changed since it last did.
func (b *booted) reportUnprotected(desk *approval.Desk, warn func(string)) {
	const shown = 10
	changed := b.lookout.Changed()
	for i, path := range changed {
		_ = desk.Record(audit.Record{Kind: audit.KindDenial, Op: string(policy.Write), Target: path, Rule: "protected", Outcome: "not prevented"})
		if i < shown {
			warn("the protected " + path + " was made or changed during the run; read it before the host runs or trusts it")
		} else if i == shown {
			warn("and " + strconv.Itoa(len(changed)-shown) + " more protected paths; `cordon audit ls` lists them")
		}
	}
}

func (b *booted) close() error {
	defer b.net.Close()
	return b.sandbox.Close()
}

// bootOn starts a sandbox. Its connections go to router, or with nil to its own network.
func (r *run) bootOn(tier backend.Backend, router *keeper) (*booted, error) {
	c := r.cmd
	calls, err := r.toolCalls()
	if err != nil {
		return nil, err
	}
	guest, plan, err := r.boot(tier, backend.Options{Context: c.ctx, Name: r.name, Progress: c.EngineOutput, Log: c.Debug})
	if err != nil {
		return nil, err
	}
	net, err := network.Open(c.ctx, plan, network.Options{Desk: r.desk, Values: r.secrets, Hint: c.hint, HostEnv: r.hostEnv, Gate: calls.gate})
	if err != nil {
		return nil, errors.Join(err, supervisor.Abandon(guest))
	}
	services := supervisor.Services{Seed: plan.Caches.Seed, Network: net}
	if router != nil {
		services.Network, services.Orphans = router, router.orphans
	}
	lookout := make(chan *compose.Lookout, 1)
	go func() { lookout <- plan.NewLookout() }()
	sandbox, err := supervisor.Open(guest, plan.Setup, services)
	if err != nil {
		net.Close()
		return nil, err
	}
	copies, err := r.copyIn(guest, plan, sandbox)
	if err != nil {
		net.Close()
		return nil, cmp.Or(sandbox.Close(), err)
	}
	net.Publish(sandbox.Dial)
	return &booted{plan, sandbox, net, <-lookout, copies}, nil
}

func (r *run) startOn(tier backend.Backend) (*attempt, error) {
	c := r.cmd
	b, err := r.bootOn(tier, nil)
	if err != nil {
		return nil, err
	}
	// Nothing runs unrecorded.
	if err := r.record(r.runRecord(), policyRecord(b.plan)); err != nil {
		return nil, errors.Join(err, b.close())
	}
	for _, warning := range b.plan.Warnings {
		if b.sandbox.Ready() == nil {
			c.warn(warning)
		}
	}
	questions, endQuestions := context.WithCancel(c.ctx)
	r.desk.Open(questions, b.plan.Policy, b.plan.Repositories())
	env, _ := b.plan.Environment(c.environ(), r.dir)
	command := supervisor.Command{Env: r.withoutSecrets(env), Last: true, Blocked: r.desk.Blocked, Ended: endQuestions}
	if !b.plan.Policy.Watch && r.desk.CanAsk() {
		r.output = &guess.Tail{}
		command.Observer = r.output
	}
	unwatch := context.AfterFunc(b.net.Context(), func() { _ = b.sandbox.Close() })
	return r.launch(b.sandbox, command, func(err error) error {
		endQuestions()
		err = b.copies.afterRun(err, r.desk, c.warn)
		cancelled, cause := !unwatch(), context.Cause(b.net.Context())
		closeErr := b.close()
		b.reportUnprotected(r.desk, c.warn)
		if r.desk.Close(); err != nil && cancelled {
			return cause
		}
		if _, explained := errors.AsType[*hint.Error](closeErr); explained {
			return closeErr
		}
		return cmp.Or(err, closeErr)
	})
}

// launch starts the command in sandbox. finish cleans up, and has the last word on the error.
func (r *run) launch(sandbox *supervisor.Sandbox, command supervisor.Command, finish func(error) error) (*attempt, error) {
	c := r.cmd
	command.Args, command.Dir, command.Timeout, command.Foreground = c.Args, r.dir, r.settings.Timeout, c.Foreground
	command.Stdin, command.Stdout, command.Stderr, command.AnyShell = c.Stdin, c.Stdout, c.Stderr, c.line != nil
	if r.settings.Gemini && !r.attached {
		command.Args, command.Env = afterGeminiSetUp(r.settings.FromGemini, c.Args), withSandboxName(command.Env, r.name)
	}
	end := func(err error) error {
		if cannotRun, found := errors.AsType[*supervisor.ExecError](err); found {
			err = &ExecError{Code: cannotRun.Status, Message: cannotRun.Message}
		}
		return finish(err)
	}
	process, err := sandbox.Start(command)
	if err != nil {
		return nil, end(err)
	}
	return &attempt{signal: process.Signal, wait: func() error {
		result, err := process.Wait()
		if r.limit = result.Limit; result.Status != 0 {
			err = &ExitError{Code: result.Status, Limit: result.Limit}
		}
		return end(err)
	}}, nil
}

func policyRecord(plan *compose.Plan) audit.Record {
	p := plan.Policy
	summary := &audit.Policy{
		Backend: plan.Backend.Name, Tier: plan.Backend.Tier, Profile: string(p.Profile), Net: string(p.Net),
		Watch: p.Watch, Hide: p.Hide, Sockets: p.Sockets, Hosts: p.Hosts,
	}
	for _, rule := range p.Rules {
		switch {
		case rule.Private:
		case rule.Writable:
			summary.Write = append(summary.Write, rule.Path)
		default:
			summary.Read = append(summary.Read, rule.Path)
		}
	}
	for _, variable := range plan.Settings.Env {
		name, _, _ := strings.Cut(variable, "=")
		summary.Env = append(summary.Env, name)
	}
	return audit.Record{Kind: audit.KindPolicy, Policy: summary}
}
