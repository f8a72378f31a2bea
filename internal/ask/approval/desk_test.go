//go:build unix

package approval

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/cordon-sandbox/cordon/internal/ask/audit"
	"github.com/cordon-sandbox/cordon/internal/base/paths"
	"github.com/cordon-sandbox/cordon/internal/base/state"
	"github.com/cordon-sandbox/cordon/internal/policy"
)

type asking = func(context.Context, Question) (Answer, error)

func saying(answer Answer) asking {
	return func(context.Context, Question) (Answer, error) { return answer, nil }
}

// A trial is a desk over a real home, with all that it has asked and recorded.
type trial struct {
	*Desk
	t    *testing.T
	home string

	notes   sync.Mutex
	asked   []Question
	records []audit.Record
	// failing is the kind of record that cannot be written.
	failing audit.Kind
}

func newTrial(t *testing.T, ask asking) *trial {
	home := paths.Real(tree(t, "work/.envrc", "app/go.mod", "notes/todo", ".ssh/key"))
	x := &trial{t: t, home: home}
	x.Desk = &Desk{
		Store: Store{Host: state.Host{Home: home, StateHome: home + "/state"}, Workspace: home + "/work"},
		Record: func(records ...audit.Record) error {
			x.notes.Lock()
			defer x.notes.Unlock()
			if records[0].Kind == x.failing {
				return errors.New("the disk is full")
			}
			x.records = append(x.records, records...)
			return nil
		},
	}
	if ask != nil {
		x.Answerer = Answerer{Name: "the test", Ask: func(ctx context.Context, q Question) (Answer, error) {
			x.notes.Lock()
			x.asked = append(x.asked, q)
			x.notes.Unlock()
			return ask(ctx, q)
		}}
	}
	x.Open(t.Context(), &policy.Policy{
		Home: home, Workspace: home + "/work", Secrets: []string{home + "/.ssh"},
		Rules: []policy.Rule{{Path: "/"}, {Path: home + "/work", Writable: true}},
	}, policy.NoRepositories{})
	return x
}

func (x *trial) write(name string) bool {
	return len(x.Blocked(blockedWrite(policy.Target{Path: x.home + "/" + name}, "tool")).Grants) > 0
}

func (x *trial) connect(target string) bool { return x.AskHost(target, "tool", "", "--allow-host") }

func (x *trial) confirm() bool {
	return x.Confirm(Question{Op: OpTool, Target: "git push"}, Saved{Op: OpTool, Target: "git push"})
}

// wantAsked takes targets without the home.
func (x *trial) wantAsked(want ...string) {
	x.t.Helper()
	x.notes.Lock()
	defer x.notes.Unlock()
	var got []string
	for _, q := range x.asked {
		got = append(got, strings.TrimPrefix(q.Target, x.home+"/"))
	}
	if slices.Sort(got); !slices.Equal(got, want) {
		x.t.Errorf("the questions were about %q, want %q", got, want)
	}
}

func (x *trial) wantGrants(granted, saved int) {
	x.t.Helper()
	_, grants := x.Outcome()
	stored, err := x.Store.List()
	if len(grants) != granted || len(stored) != saved || err != nil {
		x.t.Errorf("granted %+v and saved %+v (%v), want %d and %d", grants, stored, err, granted, saved)
	}
}

// answerRecord is the one answer in the log.
func (x *trial) answerRecord() audit.Record {
	x.t.Helper()
	at := slices.IndexFunc(x.records, func(r audit.Record) bool { return r.Kind == audit.KindAnswer })
	if at < 1 || x.records[at-1].Kind != audit.KindQuestion || x.records[at-1].ID != x.records[at].ID {
		x.t.Fatalf("want a question and then its answer, got %+v", x.records)
	}
	return x.records[at]
}

// eachWay runs test for each way to a question, on a clock that moves only when all else waits.
func eachWay(t *testing.T, test func(t *testing.T, try func(*trial) bool)) {
	for name, try := range map[string]func(*trial) bool{
		"write":   func(x *trial) bool { return x.write("notes/todo") },
		"connect": func(x *trial) bool { return x.connect("a.test:443") },
		"confirm": (*trial).confirm,
		"retry":   func(x *trial) bool { return x.fail("notes/todo").Grant != nil },
	} {
		t.Run(name, func(t *testing.T) { synctest.Test(t, func(t *testing.T) { test(t, try) }) })
	}
}

func TestAYesIsGrantedAndRecorded(t *testing.T) {
	eachWay(t, func(t *testing.T, try func(*trial) bool) {
		for said, want := range map[Answer]struct {
			recorded string
			saved    int
		}{Once: {"once", 0}, Always: {"always", 1}, " Always\r\n": {"always", 1}} {
			x := newTrial(t, saying(said))
			if !try(x) {
				t.Errorf("%q was a no", said)
			}
			if r := x.answerRecord(); r.Answer != want.recorded || r.By != "the test" {
				t.Errorf("%q was recorded as %+v", said, r)
			}
			x.wantGrants(1, want.saved)
		}
	})
}

func TestAnyFailureToAnswerIsANo(t *testing.T) {
	failures := map[string]struct {
		ask    asking
		reason string
	}{
		"a no":           {saying(Deny), ""},
		"another word":   {saying("yes"), ""},
		"nothing at all": {saying(""), ""},
		"a panic":        {func(context.Context, Question) (Answer, error) { panic("broken") }, "panicked: broken"},
		"a yes with an error": {func(context.Context, Question) (Answer, error) {
			return Always, errors.New("broken")
		}, "broken"},
		"a yes just too late": {func(ctx context.Context, _ Question) (Answer, error) {
			<-ctx.Done()
			time.Sleep(time.Millisecond)
			return Always, nil
		}, "in time"},
		"a yes from one who ignores the timeout": {func(context.Context, Question) (Answer, error) {
			time.Sleep(time.Hour)
			return Always, nil
		}, "in time"},
	}
	eachWay(t, func(t *testing.T, try func(*trial) bool) {
		for name, failure := range failures {
			x := newTrial(t, failure.ask)
			x.Timeout = time.Minute
			if try(x) {
				t.Errorf("%s was a yes", name)
			}
			if r := x.answerRecord(); r.Answer != "deny" || !strings.Contains(r.Reason, failure.reason) {
				t.Errorf("%s was recorded as %+v", name, r)
			}
			time.Sleep(2 * time.Hour)
			x.wantGrants(0, 0)
		}
	})
}

func TestWithNobodyToAskAllIsRefused(t *testing.T) {
	eachWay(t, func(t *testing.T, try func(*trial) bool) {
		x := newTrial(t, nil)
		if try(x) || slices.ContainsFunc(x.records, func(r audit.Record) bool { return r.Kind != audit.KindDenial }) {
			t.Errorf("want a refusal and no question, got %+v", x.records)
		}
	})
}

func TestWhatCannotBeRecordedIsANo(t *testing.T) {
	eachWay(t, func(t *testing.T, try func(*trial) bool) {
		for _, kind := range []audit.Kind{audit.KindQuestion, audit.KindAnswer} {
			for _, answer := range []Answer{Once, Always} {
				x := newTrial(t, saying(answer))
				if x.failing = kind; try(x) {
					t.Errorf("%s held although the %s was not recorded", answer, kind)
				}
				if kind == audit.KindQuestion {
					x.wantAsked()
				}
				// A saved answer would be a yes in every later run.
				x.wantGrants(0, 0)
			}
		}
	})
}

func TestAnAlwaysThatCannotBeSavedHoldsOnce(t *testing.T) {
	eachWay(t, func(t *testing.T, try func(*trial) bool) {
		x := newTrial(t, saying(Always))
		if err := os.WriteFile(x.Store.Host.StateHome, nil, 0o600); err != nil {
			t.Fatal(err)
		}
		if !try(x) {
			t.Error("it was a no")
		}
		_, grants := x.Outcome()
		if len(grants) != 1 || grants[0].Answer != Once || x.records[len(x.records)-1].Reason == "" {
			t.Errorf("want a grant for once, and the reason last in the log; got %+v and %+v", grants, x.records)
		}
	})
}

func TestTheEndOfTheCommandEndsItsQuestions(t *testing.T) {
	eachWay(t, func(t *testing.T, try func(*trial) bool) {
		x := newTrial(t, func(ctx context.Context, _ Question) (Answer, error) {
			<-ctx.Done()
			time.Sleep(time.Millisecond)
			return Once, nil
		})
		ctx, end := context.WithCancel(t.Context())
		x.Resume(ctx)
		allowed := make(chan bool, 1)
		go func() { allowed <- try(x) }()
		// With no timeout, the question stays open.
		time.Sleep(24 * time.Hour)
		if len(allowed) > 0 {
			t.Fatal("the question ended by itself")
		}
		end()
		x.Close()
		x.notes.Lock()
		recorded := x.answerRecord().Answer
		x.notes.Unlock()
		if <-allowed || recorded != "deny" {
			t.Errorf("want a no that is recorded before Close returns, got %q", recorded)
		}
	})
}

// together starts the calls, answers once they all wait, and counts those that were allowed.
func together(t *testing.T, answer Answer, calls int, call func(x *trial, i int) bool) (x *trial, allowed int) {
	waiting := make(chan struct{})
	x = newTrial(t, func(context.Context, Question) (Answer, error) {
		<-waiting
		return answer, nil
	})
	results := make(chan bool)
	for i := range calls {
		go func() { results <- call(x, i) }()
	}
	synctest.Wait()
	close(waiting)
	for range calls {
		if <-results {
			allowed++
		}
	}
	return x, allowed
}

func TestCallsJoinTheOpenQuestionThatCoversThem(t *testing.T) {
	const calls = 8
	for name, c := range map[string]struct {
		call  func(x *trial, i int) bool
		asked []string
	}{
		"one project": {func(x *trial, i int) bool { return x.write(fmt.Sprint("app/", i)) }, []string{"app"}},
		"two units": {
			func(x *trial, i int) bool { return x.write([]string{"app/a", "notes/todo"}[i%2]) },
			[]string{"app", "notes/todo"},
		},
		"two ports": {
			func(x *trial, i int) bool { return x.connect(fmt.Sprint("a.test:", 80+i%2)) },
			[]string{"a.test:80", "a.test:81"},
		},
	} {
		for answer, want := range map[Answer]int{Once: calls, Deny: 0} {
			t.Run(name+"/"+string(answer), func(t *testing.T) {
				synctest.Test(t, func(t *testing.T) {
					x, allowed := together(t, answer, calls, c.call)
					if later := c.call(x, 0); allowed != want || later != (answer == Once) {
						t.Errorf("%d calls were allowed, want %d; a later one: %t", allowed, want, later)
					}
					x.wantAsked(c.asked...)
				})
			})
		}
	}
}

func TestAYesToAFolderDoesNotAnswerForItsProtectedFile(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		x := newTrial(t, func(_ context.Context, q Question) (Answer, error) {
			time.Sleep(time.Second)
			return map[bool]Answer{true: Once, false: Deny}[strings.HasSuffix(q.Target, "/app")], nil
		})
		ordinary := make(chan bool)
		go func() { ordinary <- x.write("app/a") }()
		synctest.Wait()
		if protected := x.write("app/.envrc"); !<-ordinary || protected {
			t.Errorf("want only the ordinary file allowed; the protected one: %t", protected)
		}
		x.wantAsked("app", "app/.envrc")
	})
}

func TestConfirmationsNeverJoin(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		x, _ := together(t, Once, 2, func(x *trial, _ int) bool { return x.confirm() })
		x.wantAsked("git push", "git push")
	})
}

func TestOpenQuestionsAreBounded(t *testing.T) {
	for _, call := range []func(*trial, int) bool{
		func(x *trial, i int) bool { return x.connect(fmt.Sprint("a.test:", i+1)) },
		func(x *trial, _ int) bool { return x.confirm() },
	} {
		synctest.Test(t, func(t *testing.T) {
			x, allowed := together(t, Once, maxQuestions+5, call)
			if allowed != maxQuestions || len(x.asked) != maxQuestions || !call(x, 1000) {
				t.Errorf("asked %d and allowed %d, want %d and then room", len(x.asked), allowed, maxQuestions)
			}
		})
	}
}

func TestAWithdrawnQuestionIsANo(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		x := newTrial(t, func(ctx context.Context, _ Question) (Answer, error) {
			<-ctx.Done()
			return Once, nil
		})
		wanted, withdraw := context.WithTimeout(t.Context(), time.Minute)
		defer withdraw()
		if x.ConfirmWhile(wanted, Question{Op: OpTool, Target: "git push"}) {
			t.Error("it was a yes")
		}
		x.wantAsked("git push")
	})
}
