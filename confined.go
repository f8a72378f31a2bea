//go:build unix

package cordon

import (
	"cmp"
	"context"
	"errors"
	"strings"

	"github.com/cordon-sandbox/cordon/internal/audit"
	"github.com/cordon-sandbox/cordon/internal/backend"
	"github.com/cordon-sandbox/cordon/internal/compose"
	"github.com/cordon-sandbox/cordon/internal/guess"
	"github.com/cordon-sandbox/cordon/internal/network"
	"github.com/cordon-sandbox/cordon/internal/supervisor"
)

func (r *run) startConfined() (started *attempt, err error) {
	err = r.firstAvailable(func(tier backend.Backend) (err error) {
		started, err = r.startOn(tier)
		return err
	})
	return started, err
}

func (r *run) startOn(tier backend.Backend) (*attempt, error) {
	c := r.cmd
	guest, plan, err := r.boot(tier, c.Debug)
	if err != nil {
		return nil, err
	}
	net, err := network.Open(c.ctx, plan, network.Options{Desk: r.desk, Values: r.secrets, Hint: c.hint, HostEnv: r.hostEnv})
	if err != nil {
		return nil, errors.Join(err, supervisor.Abandon(guest))
	}
	sandbox, err := supervisor.Open(guest, plan.Setup, supervisor.Services{Seed: plan.Caches.Seed, Network: net})
	// Nothing runs unrecorded.
	if err == nil {
		if err = r.record(r.runRecord(), policyRecord(plan)); err != nil {
			err = errors.Join(err, sandbox.Close())
		}
	}
	if err != nil {
		net.Close()
		return nil, err
	}
	net.Publish(sandbox.Dial)
	for _, warning := range plan.Warnings {
		if sandbox.Ready() == nil {
			c.warn(warning)
		}
	}
	questions, endQuestions := context.WithCancel(c.ctx)
	r.desk.Open(questions, plan.Policy, plan.Repositories())
	command := supervisor.Command{
		Args: c.Args, Dir: r.dir, Stdin: c.Stdin, Stdout: c.Stdout, Stderr: c.Stderr,
		Timeout: r.settings.Timeout, Foreground: c.Foreground, Last: true, Blocked: r.desk.Blocked, Ended: endQuestions,
	}
	env, _ := plan.Environment(c.environ(), r.dir)
	command.Env = r.withoutSecrets(env)
	if !plan.Policy.Watch && r.desk.CanAsk() {
		r.output = &guess.Tail{}
		command.Observer = r.output
	}
	unwatch := context.AfterFunc(net.Context(), func() { _ = sandbox.Close() })
	finish := func(err error) error {
		endQuestions()
		cancelled := !unwatch()
		closeErr := sandbox.Close()
		cause := context.Cause(net.Context())
		net.Close()
		r.desk.Close()
		if cannotRun, found := errors.AsType[*supervisor.ExecError](err); found {
			return &ExecError{Code: cannotRun.Status, Message: cannotRun.Message}
		}
		if err != nil && cancelled {
			return cause
		}
		return cmp.Or(err, closeErr)
	}
	process, err := sandbox.Start(command)
	if err != nil {
		return nil, finish(err)
	}
	return &attempt{signal: process.Signal, wait: func() error {
		result, err := process.Wait()
		if r.limit = result.Limit; result.Status != 0 {
			err = &ExitError{Code: result.Status, Limit: result.Limit}
		}
		return finish(err)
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
