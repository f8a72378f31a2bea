//go:build unix

package conformance

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/cordon-sandbox/cordon/internal/testbed"
	"github.com/cordon-sandbox/cordon/internal/testbed/mcpclient"
)

// A person answers a client's questions with the next reply, and keeps what was asked.
type person struct{ replies, asked chan string }

func newPerson() person { return person{make(chan string, 8), make(chan string, 8)} }

func (p person) options() *mcp.ClientOptions {
	return &mcp.ClientOptions{ElicitationHandler: func(_ context.Context, q *mcp.ElicitRequest) (*mcp.ElicitResult, error) {
		p.asked <- q.Params.Message
		select {
		case reply := <-p.replies:
			action, answer, _ := strings.Cut(reply, " ")
			if answer == "" {
				return &mcp.ElicitResult{Action: action}, nil
			}
			return &mcp.ElicitResult{Action: action, Content: map[string]any{"answer": answer}}, nil
		default:
			return nil, fmt.Errorf("no reply to %q", q.Params.Message)
		}
	}}
}

func (p person) wantAsked(t *testing.T, phrases ...string) {
	t.Helper()
	if len(p.asked) != 1 {
		t.Fatalf("want one question, got %d", len(p.asked))
	}
	if q := <-p.asked; slices.ContainsFunc(phrases, func(phrase string) bool { return !strings.Contains(q, phrase) }) {
		t.Fatalf("want %q in the question %q", phrases, q)
	}
}

func TestMCPAsksByElicitation(t *testing.T) {
	eachBox(t, func(t *testing.T, b box) {
		b.Write("$HOME/.config/cordon/config.toml", "[[rules]]\nprefix = ['touch', 'asked']\ndecision = 'ask'\n[[rules]]\nprefix = ['touch', 'denied']\ndecision = 'deny'\n")
		p := newPerson()
		w := newWish(t, b.target, b.Fixture, "create")
		s := b.serve(p.options(), w.flags...)
		for reply, want := range map[string]string{"decline": "user refused", "accept deny": "user refused", "cancel": "nobody answered", "accept": "nobody answered"} {
			p.replies <- reply
			s.shell("echo started; "+w.script).WantError("started", w.target, want)
			if p.wantAsked(t, w.wording()); w.fulfilled() > 0 {
				t.Fatalf("%q allowed it", reply)
			}
		}
		p.replies <- "accept once"
		if b.target.Can(t).HostFiles {
			s.shell("echo ran >> count; touch $OTHER/a $OTHER/b", `"required_sandbox_paths": ["../other"]`).Want()
			p.wantAsked(t, "write "+b.Other+"\n")
			b.WantFile("$OTHER/b", "")
		} else {
			s.shell("echo ran >> count; " + w.script).Want()
			p.wantAsked(t, w.wording())
			w.wantFulfilled(t, 1)
		}
		b.WantFile("count", "ran\n")

		s.shell("touch denied").WantError("not run", "nobody was asked")
		p.replies <- "decline"
		s.shell("touch asked").WantError("not run", "user refused")
		if p.wantAsked(t, "run touch asked"); b.Exists("asked") || b.Exists("denied") {
			t.Error("a refused line ran")
		}
		p.replies <- "accept once"
		s.shell("touch asked").Want()
		b.WantFile("asked", "")
	})
}

func TestMCPAsksElsewhere(t *testing.T) {
	eachBox(t, func(t *testing.T, b box) {
		w := newWish(t, b.target, b.Fixture, "append")
		s := b.serve(nil, w.flags...)
		s.shell(w.script, `"is_background": true`).Want("job_id 1")
		b.do("ask answer " + awaitQuestion(t, b.Fixture).ID + " once").WantExit(0)
		s.Call("read_background_job", `{"job_id": 1, "wait_seconds": 60}`).Want("Exit code: 0")
		w.wantFulfilled(t, 1)
		testbed.Check(t, s.Close())

		question, file := w.question(), askedFolder(t, b.target, b.Fixture)+"/new"
		try := func(s session) mcpclient.Result { return s.shell(w.script) }
		if w.op == "write" {
			question, try = "write "+file, func(s session) mcpclient.Result { return s.write(file, "x") }
		}
		s = b.serve(nil, append(w.flags, "--ask-timeout=100ms")...)
		try(s).WantError("nobody answered")
		testbed.Check(t, s.Close())

		p := newPerson()
		try(b.serve(p.options(), append(w.flags, b.Answerer("echo deny"))...)).WantError("user refused")
		w.wantFulfilled(t, 1)
		if b.WantAsked(question); len(p.asked) > 0 || b.Exists(file) {
			t.Error("the client was asked too, or the file was written")
		}
	})
}

func TestMCPCheckpointDiffAndRewind(t *testing.T) {
	eachBox(t, func(t *testing.T, b box) {
		b.Host("echo one > file; echo old > .envrc; echo gone > gone")
		p := newPerson()
		s := b.serve(p.options())
		s.Call("diff", `{}`).WantError("no checkpoints")
		s.Call("checkpoint", `{"label": "start"}`).Want("start")
		s.Call("diff", `{}`).Want("No changes")
		s.shell("echo two > file; rm gone; echo new > added; head -c 9 /dev/zero > binary").Want()
		b.Write(".envrc", "edited\n")
		s.Call("diff", `{}`).Want("--- a/file\n+++ b/file\n@@ -1 +1 @@\n-one\n+two\n", "-gone\n", "+new\n", "binary file changed")
		s.Call("diff", `{"label": "start", "path": "added"}`).Want("+new").Without("+two")

		s.Call("rewind", `{"label": "absent"}`).WantError("no checkpoint")
		p.replies <- "decline"
		s.Call("rewind", `{}`).WantError("user refused")
		p.wantAsked(t, "rewind start", "protected or read-only paths (1): revert .envrc", "restore gone")
		b.WantFile("file", "two\n")

		s.shell("sleep 600", `"is_background": true`).Want()
		p.replies <- "accept once"
		s.Call("rewind", `{}`).Want("Back at the checkpoint start")
		b.WantFile(".envrc", "old\n")
		s.shell("cat file gone; ls").Want("one\ngone\n").Without("added")
		s.Call("read_background_job", `{"job_id": 1, "wait_seconds": 60}`).Without("Running")
	})
}
