//go:build unix

package cordon

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/cordon-sandbox/cordon/internal/core/kept"
	"github.com/cordon-sandbox/cordon/internal/core/supervisor"
	"github.com/cordon-sandbox/cordon/internal/proto/wire"
)

// startAttached runs the command in a kept sandbox. Its keeper decides and
// records, and this process lends its terminal and its answerer.
func (r *run) startAttached(s *Sandbox) (*attempt, error) {
	c := r.cmd
	r.attached = true
	hello := kept.Hello{
		Purpose: kept.Exec, Answerer: r.desk.Answerer.Name, Person: r.desk.Answerer.Person,
		AskTimeout: r.desk.Timeout, Require: r.desk.Require, Env: c.Options.Env,
	}
	if c.line != nil {
		hello.Line = &kept.Line{ReadOnly: r.mode.ReadOnly, Note: r.desk.Note, KeepWorkspace: r.desk.KeepWorkspace}
	}
	line, err := s.call(hello)
	if err != nil {
		return nil, err
	}
	session, err := wire.AsSupervisor(line)
	if err != nil {
		return nil, errors.Join(err, line.Close())
	}
	notes, err := session.OpenStream()
	if err != nil {
		return nil, errors.Join(err, session.Close())
	}
	questions, endQuestions := context.WithCancel(c.ctx)
	var following sync.WaitGroup
	following.Go(func() { r.followNotes(questions, notes, &following) })
	unwatch := context.AfterFunc(c.ctx, func() { _ = session.Close() })
	return r.launch(supervisor.Attach(session), supervisor.Command{Env: c.environ(), Ended: endQuestions}, func(err error) error {
		endQuestions()
		cancelled := !unwatch()
		// The outcome is sent before the exit status, unless the keeper is gone.
		_ = notes.SetReadDeadline(time.Now().Add(time.Second))
		following.Wait()
		// A program that exits meanwhile closes the line too, and sooner.
		if time.AfterFunc(time.Millisecond, func() { _ = session.Close() }); err != nil && cancelled {
			return c.ctx.Err()
		}
		return err
	})
}

func (r *run) followNotes(ctx context.Context, channel *wire.Channel, following *sync.WaitGroup) {
	var sending sync.Mutex
	open := map[string]context.CancelFunc{}
	for {
		switch note, err := wire.Receive[kept.Note](channel, wire.MaxToGuest); {
		case err != nil:
			return
		case note.Outcome != nil:
			r.outcome = note.Outcome
			for _, warning := range r.outcome.Warnings {
				r.cmd.warn(warning)
			}
			return
		case note.Question != nil:
			asking, withdraw := context.WithCancel(ctx)
			open[note.Question.ID] = withdraw
			following.Go(func() {
				answer, _ := r.desk.Answerer.Consult(asking, *note.Question)
				sending.Lock()
				defer sending.Unlock()
				_ = wire.Send(channel, kept.Note{Answered: note.Question.ID, Answer: answer})
			})
		case open[note.Withdrawn] != nil:
			open[note.Withdrawn]()
		case note.Hint != "":
			r.cmd.hint(note.Hint)
		}
	}
}
