//go:build linux

package release

import (
	"fmt"
	"strings"
	"testing"

	"github.com/cordon-sandbox/cordon/internal/testbed"
)

// hooked gives an event to a hook, as an agent does, and runs the line that comes back.
func (w world) hooked(hook, event, tool, session, line string) testbed.Result {
	w.t.Helper()
	p := w.Start("sh", "-c", hook)
	p.Send(fmt.Sprintf(`{"hook_event_name":%q,"session_id":%q,"cwd":%q,"tool_name":%q,"tool_input":{"command":%q}}`,
		event, session, w.Workspace, tool, line))
	type input struct{ Command string }
	answer := testbed.Decode[struct {
		HookSpecificOutput struct {
			Claude input `json:"updatedInput"`
			Gemini input `json:"tool_input"`
		}
	}](w.t, p.Wait().WantExit(0).Stdout).HookSpecificOutput
	return w.Bare(answer.Claude.Command + answer.Gemini.Command)
}

func TestAnInstalledHookCarriesOn(t *testing.T) {
	eachWorld(t, "hooked", func(t *testing.T, w world) {
		const settings = "$HOME/.claude/settings.json"
		installed := testbed.Decode[struct {
			Hooks struct {
				PreToolUse []struct{ Hooks []struct{ Command string } }
			}
		}](t, w.Read(settings)).Hooks.PreToolUse[0].Hooks[0].Command
		w.hooked(installed, "PreToolUse", "Bash", "moved", `pwd; cat "$TMPDIR/note"; cat key.pem || echo hidden`).
			Want(root + "/hooked/sub\nkept\nhidden")

		// The release rewrote this line, and its sandbox is made from the conversation's record alone.
		w.Bare(w.Read(root + "/printed/hook-line")).Want("hidden")

		w.Cordon("hook", "uninstall", "claude").WantExit(0)
		if left := strings.TrimSpace(w.Read(settings)); left != `{"theme": "dark"}` {
			t.Errorf("uninstall left %s", left)
		}
	})
}

func TestGeminisApprovalModeHolds(t *testing.T) {
	eachWorld(t, "trusted", func(_ *testing.T, w world) {
		const line = `echo "$FROM_GEMINI,$FROM_BASHRC"; ` +
			`touch new || echo refused; touch "$OTHER/included/new" || echo refused`
		w.hooked("cordon hook gemini", "BeforeTool", "run_shell_command", "planning", line).
			Want("trusted,sourced\nrefused\nrefused")
	})
}
