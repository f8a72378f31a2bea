package cordon_test

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/cordon-sandbox/cordon"
)

// newCaller makes a home with a project in it, which this process has no word of.
func newCaller(t *testing.T, variables ...string) (caller cordon.Caller, home string) {
	home, err := filepath.EvalSymlinks(t.TempDir())
	must(t, err)
	must(t, os.Mkdir(home+"/project", 0o700))
	env := []string{"HOME=" + home, "PATH=" + os.Getenv("PATH"), "CORDON_NATIVE_TIER=" + os.Getenv("CORDON_NATIVE_TIER")}
	return cordon.Caller{Env: append(env, variables...), Dir: home + "/project"}, home
}

func shellFor(caller cordon.Caller, script string) *cordon.Cmd {
	cmd := cordon.Command("sh", "-c", script)
	cmd.Caller = caller
	return cmd
}

func TestOneProcessServesManyCallers(t *testing.T) {
	ownHome, _ := enterProject(t)
	t.Setenv("CORDON_NET", "open")
	t.Setenv("WHO", "the process")
	var running sync.WaitGroup
	for who, profile := range map[string]string{"ada": "read-only", "bo": "workspace-write"} {
		caller, home := newCaller(t, "WHO="+who, "CORDON_PROFILE="+profile)
		running.Go(func() {
			cmd := shellFor(caller, `echo "$WHO $PWD"; touch made 2>/dev/null || true`)
			if plan, err := cmd.Plan(); err != nil || plan.Net == "open" || plan.Profile != profile {
				t.Errorf("%s has the plan %+v, %v", who, plan, err)
			}
			wantOutput(t, cmd, who+" "+home+"/project\n")
			if _, err := os.Stat(home + "/project/made"); (err == nil) != (who == "bo") {
				t.Errorf("under %s the write gives %v", profile, err)
			}
			runs := 0
			_, err := caller.Audit(t.Context(), cordon.AuditFilter{Kinds: []cordon.AuditKind{"run"}}, func(cordon.AuditRecord) error {
				runs++
				return nil
			})
			if report, verifyErr := caller.VerifyAudit(t.Context(), ""); err != nil || verifyErr != nil || !report.OK || runs != 1 {
				t.Errorf("%s has %d runs on record: %v, %v, %+v", who, runs, err, verifyErr, report)
			}
		})
	}
	running.Wait()
	wantAbsent(t, ownHome+"/.local")
}

func TestQuestionsAndGrantsThroughTheLibrary(t *testing.T) {
	caller, home := newCaller(t)
	cmd, asked := shellFor(caller, "touch ../made"), make(chan struct{})
	cmd.Options.Ask = cordon.AskQueue
	cmd.Warn = func(message string) {
		if strings.HasPrefix(message, "waiting: ") {
			close(asked)
		}
	}
	must(t, cmd.Start())
	<-asked
	questions, err := caller.Questions()
	if err != nil || len(questions) != 1 || questions[0].Target != home+"/made" {
		t.Fatalf("got %+v, %v", questions, err)
	}
	if caller.Answer(questions[0].ID, "sure") == nil {
		t.Error("a word that is no answer was taken")
	}
	must(t, caller.Answer(questions[0].ID, cordon.Always))
	must(t, cmd.Wait())
	grants, err := caller.Grants(".")
	if err != nil || len(grants) != 1 || grants[0].Target != home+"/made" {
		t.Fatalf("got %+v, %v", grants, err)
	}
	must(t, caller.RemoveGrant(grants[0].ID))
	if err := shellFor(caller, "touch ../made").Run(); cordon.ExitCode(err) != 1 {
		t.Errorf("without the grant the write gives %v", err)
	}
}

func TestResolvedOptionsAreTheReadersOwn(t *testing.T) {
	caller, _ := newCaller(t)
	cmd := shellFor(caller, "true")
	cmd.Options = cordon.Options{DenyHosts: []string{"a.test"}, Rules: []cordon.Rule{{Prefix: []string{"rm", "-r"}, Decision: "deny"}}}
	resolved, err := cmd.Resolve()
	must(t, err)
	for _, o := range []cordon.Options{cmd.Options, resolved.Options()} {
		o.DenyHosts[0], o.Rules[0].Prefix[0] = "changed", "changed"
	}
	if o := resolved.Options(); o.DenyHosts[0] != "a.test" || o.Rules[0].Prefix[0] != "rm" {
		t.Errorf("got %+v", o)
	}
}

func TestAContextEndsTheWaitForASandbox(t *testing.T) {
	caller, _ := newCaller(t)
	first := shellFor(caller, "echo > .envrc")
	first.Options = cordon.Options{Name: "box", Stage: true, Create: []string{".envrc"}}
	if plan, err := first.Plan(); err != nil || !plan.Capabilities.Stage {
		t.Skip("this host's tier has no --stage: ", err)
	}
	must(t, first.Run())
	sandbox, err := caller.OpenSandbox("box")
	must(t, err)
	// The question about a protected path is asked while the sandbox is in Apply's hands.
	var waited error
	_, err = sandbox.Apply(func(cordon.Change) bool {
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		other := sandbox.WithContext(ctx)
		other.Warn = func(string) { cancel() }
		waited = other.Discard()
		return false
	})
	must(t, err)
	if !errors.Is(waited, context.Canceled) {
		t.Errorf("got %v", waited)
	}
}
