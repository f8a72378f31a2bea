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
		s := b.serve(p.options())
		for reply, want := range map[string]string{"decline": "user refused", "accept deny": "user refused", "cancel": "nobody answered", "accept": "nobody answered"} {
			p.replies <- reply
			s.shell("echo started; touch $OTHER/f").WantError("started", b.Other+"/f", want)
			if p.wantAsked(t, "touch wants to write "+b.Other+"/f"); b.Exists("$OTHER/f") {
				t.Fatalf("%q allowed the write", reply)
			}
		}
		p.replies <- "accept once"
		s.shell("echo ran >> count; touch $OTHER/a $OTHER/b", `"required_sandbox_paths": ["../other"]`).Want()
		p.wantAsked(t, "write "+b.Other+"\n")
		b.WantFile("$OTHER/b", "")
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
		s := b.serve(nil)
		s.shell("touch $OTHER/queued", `"is_background": true`).Want("job_id 1")
		b.do("ask answer " + awaitQuestion(t, b.Fixture).ID + " once").WantExit(0)
		s.Call("read_background_job", `{"job_id": 1, "wait_seconds": 60}`).Want("Exit code: 0")
		b.WantFile("$OTHER/queued", "")
		testbed.Check(t, s.Close())

		s = b.serve(nil, "--ask-timeout=100ms")
		s.write("$OTHER/f", "x").WantError("nobody answered")
		testbed.Check(t, s.Close())

		p := newPerson()
		b.serve(p.options(), b.Answerer("echo deny")).write("$OTHER/f", "x").WantError("user refused")
		if b.WantAsked("write $OTHER/f"); len(p.asked) > 0 || b.Exists("$OTHER/f") {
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
