//go:build unix

package cordon

import (
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/cordon-sandbox/cordon/internal/ask/approval"
	"github.com/cordon-sandbox/cordon/internal/ask/audit"
	"github.com/cordon-sandbox/cordon/internal/base/paths"
	"github.com/cordon-sandbox/cordon/internal/core/kept"
	"github.com/cordon-sandbox/cordon/internal/core/supervisor"
	"github.com/cordon-sandbox/cordon/internal/plan/compose"
	"github.com/cordon-sandbox/cordon/internal/proto/wire"
)

// visit is one command in a kept sandbox, as its keeper sees it.
type visit struct {
	keeper *keeper
	hello  kept.Hello
	// id is zero until the command has one, and for the keeper's own visit.
	id           uint32
	desk         *approval.Desk
	hint         func(string)
	questions    context.Context
	endQuestions context.CancelFunc
	warnings     []string
	// net is made when it is first needed, under the keeper's lock.
	net supervisor.Network
}

func (k *keeper) newVisit(hello kept.Hello, answerer approval.Answerer, hint func(string)) *visit {
	v := &visit{keeper: k, hello: hello, hint: hint}
	v.desk = &approval.Desk{Answerer: answerer, Store: k.store(), Record: k.record, Timeout: hello.AskTimeout, Require: hello.Require}
	if hello.Line != nil {
		v.desk.Note, v.desk.KeepWorkspace = hello.Line.Note, hello.Line.KeepWorkspace
	}
	v.questions, v.endQuestions = context.WithCancel(k.net.Context())
	return v
}

var errReadOnlyNeedsWatch = errors.New("a rule makes this line read-only, which a kept sandbox without the watch cannot enforce")

// prepare gives the command the sandbox's folder, environment and policy, and records it.
func (v *visit) prepare(exec *wire.Exec) error {
	k := v.keeper
	if err := k.refresh(false); err != nil {
		return err
	}
	if err := k.copies.sendIn(); err != nil {
		return err
	}
	if exec.ReadOnly = v.hello.Line != nil && v.hello.Line.ReadOnly; exec.ReadOnly && !k.plan.Policy.Watch {
		return errReadOnlyNeedsWatch
	}
	v.desk.Record = k.recorderFor(slices.Concat(exec.Env, v.hello.Env))
	if !paths.Within(exec.Dir, k.settings.Workspace) {
		exec.Dir = k.settings.Workspace
	}
	env, _ := k.plan.Environment(exec.Env, exec.Dir, v.hello.Env...)
	exec.Env = k.withoutSecrets(env)

	k.mu.Lock()
	v.id, k.visits[exec.ID] = exec.ID, v
	allowed := k.plan.Policy.With(k.rules...)
	if exec.ReadOnly {
		allowed = allowed.WithReadOnlyWorkspace()
	}
	v.desk.Open(v.questions, allowed, k.plan.Repositories())
	k.mu.Unlock()
	record := audit.Record{Kind: audit.KindRun, Workspace: k.settings.Workspace, Command: exec.Args}
	if k.settings.Gemini {
		exec.Args, exec.Env = afterGeminiSetUp(k.settings.FromGemini, exec.Args), withSandboxName(exec.Env, k.name)
	}
	return v.desk.Record(record)
}

// settle brings the command's changes back, where the sandbox works on copies.
func (v *visit) settle() error {
	k := v.keeper
	k.mu.Lock()
	rules := k.rules
	k.mu.Unlock()
	_, grants := v.desk.Outcome()
	return k.copies.bringBack(rules, grants, func(message string) { v.warnings = append(v.warnings, message) })
}

func (v *visit) end(status int) (outcome kept.Outcome) {
	k := v.keeper
	v.endQuestions()
	v.desk.Close()
	outcome.Warnings = v.warnings
	k.reportUnprotected(v.desk, func(message string) { outcome.Warnings = append(outcome.Warnings, message) })
	if v.id != 0 {
		k.mu.Lock()
		delete(k.visits, v.id)
		k.mu.Unlock()
	}
	_ = v.desk.Record(audit.Record{Kind: audit.KindExit, ExitCode: &status})
	outcome.Denials, outcome.Grants = v.desk.Outcome()
	if slices.ContainsFunc(outcome.Grants, func(g Grant) bool { return g.Answer == Always }) {
		_ = k.refresh(false)
	}
	return outcome
}

// recorderFor returns a record that also hides the secrets in a client's environment.
func (k *keeper) recorderFor(env []string) func(...audit.Record) error {
	known := k.unloggable()
	more := slices.DeleteFunc(compose.SecretValues(env), func(value string) bool { return slices.Contains(known, value) })
	if len(more) == 0 {
		return k.record
	}
	own := &run{name: k.name, log: sync.OnceValues(func() (*audit.Log, error) {
		return audit.Open(k.host.AuditDir(), append(known, more...))
	})}
	return own.record
}
