//go:build unix

package approval

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/cordon-sandbox/cordon/internal/base/hint"
	"github.com/cordon-sandbox/cordon/internal/base/lock"
	"github.com/cordon-sandbox/cordon/internal/base/state"
)

// Queue holds questions for `cordon ask`, in Cordon's state, which no sandbox
// can read or write. A question is a file that its asker keeps locked, and its
// answer is a link beside it, which only the first answerer can make.
type Queue struct{ Host state.Host }

func (q Queue) dir() string { return filepath.Join(q.Host.StateDir(), "questions") }

const (
	questionSuffix = ".json"
	answerSuffix   = ".answer"
	queueVersion   = 1
)

type queued struct {
	Version int `json:"version"`
	Question
}

// Answerer returns the answerer that waits on the queue. announce is told of each question.
func (q Queue) Answerer(announce func(Question)) Answerer {
	return Answerer{Name: "queue", Person: true, Ask: func(ctx context.Context, question Question) (Answer, error) {
		base := filepath.Join(q.dir(), question.ID)
		file, err := q.post(base, question)
		if err != nil {
			return Deny, err
		}
		defer file.Close()
		defer q.remove(base)
		announce(question)
		tick := time.NewTicker(20 * time.Millisecond)
		defer tick.Stop()
		for {
			if answer, err := os.Readlink(base + answerSuffix); err == nil {
				return Answer(answer), nil
			}
			select {
			case <-ctx.Done():
				return Deny, ctx.Err()
			case <-tick.C:
			}
		}
	}}
}

func (q Queue) post(base string, question Question) (*os.File, error) {
	if err := state.MakeDir(q.dir()); err != nil {
		return nil, err
	}
	file, err := os.OpenFile(base, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return nil, err
	}
	err = errors.Join(lock.Try(file, lock.Exclusive), json.NewEncoder(file).Encode(queued{queueVersion, question}))
	if err == nil {
		err = os.Rename(base, base+questionSuffix)
	}
	if err != nil {
		return nil, errors.Join(err, file.Close(), os.Remove(base))
	}
	return file, nil
}

func (Queue) remove(base string) {
	_ = os.Remove(base + questionSuffix)
	_ = os.Remove(base + answerSuffix)
}

// waiting returns the question at base if it is unanswered and its asker lives.
func (q Queue) waiting(base string) (Question, bool) {
	file, err := os.Open(base + questionSuffix)
	if err != nil {
		return Question{}, false
	}
	defer file.Close()
	if lock.Try(file, lock.Shared) == nil {
		q.remove(base)
		return Question{}, false
	}
	var entry queued
	err = json.NewDecoder(file).Decode(&entry)
	return entry.Question, err == nil && entry.Version == queueVersion && !exists(base+answerSuffix)
}

// List returns the questions that are waiting.
func (q Queue) List() ([]Question, error) {
	entries, err := os.ReadDir(q.dir())
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	questions := []Question{}
	for _, entry := range entries {
		if id, isQuestion := strings.CutSuffix(entry.Name(), questionSuffix); isQuestion {
			if question, found := q.waiting(filepath.Join(q.dir(), id)); found {
				questions = append(questions, question)
			}
		}
	}
	return questions, nil
}

// Answer answers a waiting question.
func (q Queue) Answer(id string, answer Answer) error {
	if base := filepath.Join(q.dir(), id); isID(id) {
		if _, found := q.waiting(base); found {
			if err := os.Symlink(string(answer), base+answerSuffix); !errors.Is(err, fs.ErrExist) {
				return err
			}
		}
	}
	return hint.Wrap(fmt.Errorf("no question with the id %q is waiting", id), "list them: cordon ask ls")
}
