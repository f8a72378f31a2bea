//go:build unix

package cordon

import (
	"context"

	"github.com/cordon-sandbox/cordon/internal/core/describe"
	"github.com/cordon-sandbox/cordon/internal/core/resolve"
	"github.com/cordon-sandbox/cordon/internal/core/run"
	"github.com/cordon-sandbox/cordon/internal/policy/toolrules"
	"github.com/cordon-sandbox/cordon/internal/proto/backend"
)

type (
	// Plan says what a sandbox with some options would allow on this host. Its
	// Explain decides one read, write or connection, and names the rule.
	Plan = describe.Plan
	// FileRule gives "read" or "write" Access to a Path and all beneath it. Origin is the flag or rule behind it.
	FileRule = describe.FileRule
	// LinePlan is what the command rules make of a shell line.
	LinePlan = describe.LinePlan
	// EnginePlan holds the settings that only some backends obey.
	EnginePlan = describe.EnginePlan
	// Capabilities are the ways in which backends and their tiers differ.
	Capabilities = backend.Capabilities
	// Verdict is a policy's decision on one operation, with the Fix that would allow it.
	Verdict = resolve.Verdict
	// ToolLists say which tools a model may call.
	ToolLists = toolrules.Lists
)

// NewPlan works out what options mean, with relative paths starting at the
// current folder. It tries the backend to learn its tier, but runs no command.
func NewPlan(options Options) (*Plan, error) { return (&Cmd{Options: options}).Plan() }

// Plan works out how the command would run, and runs nothing.
func (c *Cmd) Plan() (*Plan, error) {
	resolved, err := c.Resolve()
	if err != nil {
		return nil, err
	}
	return resolved.Plan()
}

// Resolved is a command's options, merged with its caller's variables and config
// files or with its sandbox's settings. It never changes.
type Resolved struct {
	ctx    context.Context
	plan   *resolve.Plan
	client run.Client
}

// Resolve takes the first step of Start, and fails if an option is wrong or could not hold. It starts nothing.
func (c *Cmd) Resolve() (*Resolved, error) {
	request, client, err := c.request()
	if err != nil {
		return nil, err
	}
	return resolveFor(c.context(), request, client)
}

func resolveFor(ctx context.Context, request resolve.Request, client run.Client) (*Resolved, error) {
	plan, err := resolve.Resolve(request)
	if err != nil {
		return nil, err
	}
	return &Resolved{ctx, plan, client}, nil
}

// Plan tries the backend to learn its tier, and says what the sandbox would allow.
func (r *Resolved) Plan() (*Plan, error) { return describe.Of(r.ctx, r.plan, r.client.Env) }

// Options returns the settings in force, from every source. Paths in them are absolute.
func (r *Resolved) Options() Options { return Options(r.plan.Settings().Clone()) }

// Tools says which tools a model may call.
func (r *Resolved) Tools() ToolLists { return r.plan.Tools() }

// Answerer returns whoever would answer the command's questions. Its Ask is nil if nobody would.
func (r *Resolved) Answerer() (Answerer, error) {
	answerer, _, err := r.plan.Answerer(r.client.Asker())
	return answerer, err
}

// Refusal returns why the command rules deny the shell line, and records that in
// the audit log. It is empty if they do not.
func (r *Resolved) Refusal() (reason string, err error) { return run.Refusal(r.plan, r.client) }
