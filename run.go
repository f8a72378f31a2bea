//go:build unix

package cordon

import (
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"

	"github.com/cordon-sandbox/cordon/internal/ask/approval"
	"github.com/cordon-sandbox/cordon/internal/ask/audit"
	"github.com/cordon-sandbox/cordon/internal/ask/guess"
	"github.com/cordon-sandbox/cordon/internal/base/hint"
	"github.com/cordon-sandbox/cordon/internal/base/paths"
	"github.com/cordon-sandbox/cordon/internal/core/kept"
	"github.com/cordon-sandbox/cordon/internal/plan/compose"
	"github.com/cordon-sandbox/cordon/internal/proto/backend"
)

// run is a Cmd from start to end. It takes more than one attempt where a
// denial cannot be paused, and a person has the command run again.
type run struct {
	*request
	cmd  *Cmd
	name string
	log  func() (*audit.Log, error)
	desk *approval.Desk
	// output is kept only where a failure may have to be explained by it.
	output *guess.Tail
	limit  string
	// attached runs leave deciding and recording to a keeper, which sends the outcome.
	attached bool
	outcome  *kept.Outcome
	// passing runs have a stage that their changes only pass through.
	passing bool
	// release gives up what the run holds of a named sandbox.
	release func()
	// secrets holds the values that the broker puts into requests.
	secrets map[string]string

	mu      sync.Mutex
	attempt *attempt
}

// attempt is one start of the command.
type attempt struct {
	signal func(syscall.Signal) error
	wait   func() error
}

func (c *Cmd) newRun() (*run, error) {
	var r *request
	var err error
	if c.in != nil {
		r, err = c.in.requestFor(c)
	} else {
		r, err = newRequest(c.Options, c.Dir)
	}
	if err != nil {
		return nil, err
	}
	if c.tier != nil {
		r.tiers = []backend.Backend{c.tier}
	}
	return newRun(c, r)
}

func newRun(c *Cmd, request *request) (r *run, err error) {
	r = &run{request: request, cmd: c, name: request.settings.Name, release: func() {}}
	if r.name == "" {
		r.name = "run-" + strings.ToLower(rand.Text()[:10])
	}
	r.log = sync.OnceValues(func() (*audit.Log, error) {
		return audit.Open(r.host.AuditDir(), r.unloggable())
	})
	r.desk = &approval.Desk{Store: r.store(), Record: r.record}
	if r.desk.Answerer, r.desk.Timeout, err = c.answerer(r.settings, r.host); err != nil {
		return nil, err
	}
	for _, path := range r.settings.Require {
		r.desk.Require = append(r.desk.Require, paths.Real(path))
	}
	r.desk.Resume(c.ctx)
	// A read-only start shows whether the command writes to its workspace at all.
	r.mode.CanAsk, r.mode.ThrowAway, r.mode.ReadOnly = r.desk.CanAsk(), c.throwAway, c.throwAway
	if c.throwAway && r.settings.NoWatch {
		return nil, errLearnNeedsWatch
	}
	return r, nil
}

func (r *run) record(records ...audit.Record) error {
	log, err := r.log()
	if err == nil {
		for i := range records {
			records[i].Sandbox = r.name
		}
		err = log.Append(records...)
	}
	if err != nil {
		return hint.Wrap(fmt.Errorf("cannot write the audit log: %w", err), "make room, or point XDG_STATE_HOME at a folder that you can write")
	}
	return nil
}

func (r *run) runRecord() audit.Record {
	return audit.Record{Kind: audit.KindRun, Workspace: r.settings.Workspace, Command: r.cmd.Args}
}

func (r *run) current() *attempt {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.attempt
}

func (r *run) setCurrent(a *attempt, err error) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.attempt = a
	return err
}

func (r *run) start() error {
	if os.Getenv(compose.SandboxVariable) != "" {
		return errNested
	}
	if err := r.prepareGemini(); err != nil {
		return err
	}
	named := r.settings.Keep || r.settings.Stage
	switch {
	case r.cmd.in != nil:
	case named && (r.cmd.line != nil || r.cmd.throwAway):
		return hint.Wrap(errors.New("--keep and --stage go with `cordon run` alone"), "run a shell in it: cordon run --keep --name NAME -- sh -c 'LINE'")
	case r.settings.Keep:
		return r.setCurrent(r.startNamed())
	}
	if r.cmd.in == nil {
		if err := r.loadSecrets(); err != nil {
			return err
		}
	}
	if r.cmd.line != nil {
		unconfined, err := r.admit(*r.cmd.line)
		if err != nil {
			return err
		}
		if unconfined {
			return r.setCurrent(r.startUnconfined("a command rule"))
		}
	}
	switch r.followWorkspace(); {
	case r.cmd.in != nil:
		return r.setCurrent(r.startAttached(r.cmd.in))
	case r.settings.FromGemini.NoSandbox:
		r.cmd.warn(noSandboxWarning)
		return r.setCurrent(r.startUnconfined("Gemini CLI's settings"))
	case named:
		return r.setCurrent(r.startNamed())
	case worksOnCopies(r.settings) && !r.cmd.throwAway:
		return r.setCurrent(r.startPassing())
	}
	return r.setCurrent(r.startConfined())
}

// maxAttempts bounds a command that fails on something new each time.
const maxAttempts = 10

func (r *run) wait() error {
	for attempts := 1; ; attempts++ {
		err := r.current().wait()
		exit, failed := errors.AsType[*ExitError](err)
		if !failed || r.output == nil || exit.Limit != "" || attempts == maxAttempts {
			return err
		}
		r.desk.Resume(r.cmd.ctx)
		retry := r.desk.Reconsider(approval.Failure{
			Status: exit.Code, Output: r.output.String(), Dir: r.dir, Name: filepath.Base(r.cmd.Args[0]), Line: shellLine(r.cmd.Args),
		})
		switch r.output = nil; {
		case retry.Grant != nil:
			r.mode.Granted = append(r.mode.Granted, *retry.Grant)
			err = r.setCurrent(r.startConfined())
		case retry.Unconfined && !r.settings.Stage:
			err = r.setCurrent(r.startUnconfined("a person's answer"))
		}
		if err != nil {
			return err
		}
	}
}

func shellLine(args []string) string {
	words := make([]string, len(args))
	for i, arg := range args {
		words[i] = paths.Quote(arg)
	}
	return strings.Join(words, " ")
}

// end records the outcome and returns it.
func (r *run) end(err error) Report {
	_ = r.setCurrent(nil, nil)
	report := Report{ExitCode: ExitCode(err), Limit: r.limit, Sandbox: r.name}
	report.Denials, report.Grants = r.desk.Outcome()
	if r.release(); r.outcome != nil {
		report.Denials, report.Grants = append(report.Denials, r.outcome.Denials...), append(report.Grants, r.outcome.Grants...)
	}
	if r.attached || errors.Is(err, errNested) {
		return report
	}
	if err := r.record(audit.Record{Kind: audit.KindExit, ExitCode: &report.ExitCode, Outcome: r.limit}); err != nil && report.ExitCode != ExitFailed {
		r.cmd.warn(err.Error())
	}
	return report
}
