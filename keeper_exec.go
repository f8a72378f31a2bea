//go:build unix

package cordon

import (
	"context"
	"errors"
	"net"
	"slices"
	"sync"

	"github.com/cordon-sandbox/cordon/internal/approval"
	"github.com/cordon-sandbox/cordon/internal/audit"
	"github.com/cordon-sandbox/cordon/internal/compose"
	"github.com/cordon-sandbox/cordon/internal/kept"
	"github.com/cordon-sandbox/cordon/internal/paths"
	"github.com/cordon-sandbox/cordon/internal/supervisor"
	"github.com/cordon-sandbox/cordon/internal/wire"
)

// client is one command in a kept sandbox, as its keeper sees it.
type client struct {
	desk *approval.Desk
	hint func(string)
	net  supervisor.Network
}

// noteLine carries Notes to a client, and matches its answers to questions.
type noteLine struct {
	channel *wire.Channel
	mu      sync.Mutex
	waiting map[string]chan Answer
}

func (l *noteLine) send(note kept.Note) {
	l.mu.Lock()
	defer l.mu.Unlock()
	_ = wire.Send(l.channel, note)
}

func (l *noteLine) ask(ctx context.Context, q Question) (Answer, error) {
	answer := make(chan Answer, 1)
	l.mu.Lock()
	l.waiting[q.ID] = answer
	l.mu.Unlock()
	l.send(kept.Note{Question: &q})
	select {
	case given := <-answer:
		return given, nil
	case <-ctx.Done():
		l.send(kept.Note{Withdrawn: q.ID})
		return Deny, ctx.Err()
	}
}

func (l *noteLine) collectAnswers() {
	for {
		note, err := wire.Receive[kept.Note](l.channel, wire.MaxFromGuest)
		if err != nil {
			return
		}
		l.mu.Lock()
		if waiter := l.waiting[note.Answered]; waiter != nil {
			waiter <- note.Answer
			delete(l.waiting, note.Answered)
		}
		l.mu.Unlock()
	}
}

var errReadOnlyNeedsWatch = errors.New("a rule makes this line read-only, which a kept sandbox without the watch cannot enforce")

func (k *keeper) serveExec(line net.Conn, hello kept.Hello) {
	session, err := wire.AsGuest(line)
	if err != nil {
		return
	}
	defer session.Close()
	channel, err := session.AcceptStream()
	if err != nil {
		return
	}
	notes := &noteLine{channel: channel, waiting: map[string]chan Answer{}}
	go notes.collectAnswers()
	desk := &approval.Desk{Store: k.store(), Record: k.record, Timeout: hello.AskTimeout, Require: hello.Require}
	if hello.Answerer != "" {
		desk.Answerer = approval.Answerer{Name: hello.Answerer, Person: hello.Person, Ask: notes.ask}
	}
	if hello.Line != nil {
		desk.Note, desk.KeepWorkspace = hello.Line.Note, hello.Line.KeepWorkspace
	}
	questions, endQuestions := context.WithCancel(k.net.Context())
	defer endQuestions()
	var id uint32
	record := k.record
	k.sandbox.Proxy(session, supervisor.Proxied{
		Blocked: desk.Blocked,
		Prepare: func(exec *wire.Exec) error {
			if err := k.refresh(false); err != nil {
				return err
			}
			if exec.ReadOnly = hello.Line != nil && hello.Line.ReadOnly; exec.ReadOnly && !k.plan.Policy.Watch {
				return errReadOnlyNeedsWatch
			}
			record = k.recorderFor(slices.Concat(exec.Env, hello.Env))
			desk.Record = record
			k.complete(exec, hello.Env)
			k.mu.Lock()
			id, k.clients[exec.ID] = exec.ID, &client{desk: desk, hint: func(message string) { notes.send(kept.Note{Hint: message}) }}
			allowed := k.plan.Policy.With(k.rules...)
			if exec.ReadOnly {
				allowed = allowed.WithReadOnlyWorkspace()
			}
			desk.Open(questions, allowed, k.plan.Repositories())
			k.mu.Unlock()
			return record(audit.Record{Kind: audit.KindRun, Workspace: k.settings.Workspace, Command: exec.Args})
		},
		Ended: func(status int) {
			endQuestions()
			desk.Close()
			k.mu.Lock()
			if id != 0 {
				delete(k.clients, id)
			}
			k.mu.Unlock()
			_ = record(audit.Record{Kind: audit.KindExit, ExitCode: &status})
			var outcome kept.Outcome
			outcome.Denials, outcome.Grants = desk.Outcome()
			notes.send(kept.Note{Outcome: &outcome})
			if slices.ContainsFunc(outcome.Grants, func(g Grant) bool { return g.Answer == Always }) {
				_ = k.refresh(false)
			}
		},
	})
}

// recorderFor returns a record that also hides the secrets in a client's environment.
func (k *keeper) recorderFor(env []string) func(...audit.Record) error {
	known := k.unloggable()
	more := slices.DeleteFunc(compose.SecretValues(env), func(value string) bool {
		return len(value) < shortestSecret || slices.Contains(known, value)
	})
	if len(more) == 0 {
		return k.record
	}
	own := &run{name: k.name, log: sync.OnceValues(func() (*audit.Log, error) {
		return audit.Open(k.host.AuditDir(), append(known, more...))
	})}
	return own.record
}

// complete gives a client's command the sandbox's folder and environment.
func (k *keeper) complete(exec *wire.Exec, extra []string) {
	if !paths.Within(exec.Dir, k.settings.Workspace) {
		exec.Dir = k.settings.Workspace
	}
	env, _ := k.plan.Environment(exec.Env, exec.Dir, extra...)
	exec.Env = k.withoutSecrets(env)
}
