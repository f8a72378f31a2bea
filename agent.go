//go:build unix

package cordon

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"os"
	"slices"
	"strings"

	"golang.org/x/term"

	"github.com/cordon-sandbox/cordon/internal/core/agent/kit"
)

// AgentCmd is a [Cmd] that runs a whole agent as its kit says. Args holds the
// kit's name and the agent's arguments. Start replaces them by the real command
// line, and adds to Options what the kit needs.
type AgentCmd struct {
	Cmd
	// stop is set where the sandbox is kept only for its checkpoints.
	stop bool
}

// Agent returns a command that runs the agent of the named kit, such as
// "gemini". The end of ctx kills the whole sandbox.
func Agent(ctx context.Context, kit string, args ...string) *AgentCmd {
	return &AgentCmd{Cmd: *CommandContext(ctx, kit, args...)}
}

// agentRun is an AgentCmd with its kit applied.
type agentRun struct {
	*kit.Session
	// request has the user's settings alone.
	request *request
	cmd     Cmd
	stop    bool
}

func (a *AgentCmd) resolve() (*agentRun, error) {
	if a.run != nil || len(a.Args) == 0 {
		return nil, errors.New("an AgentCmd needs Args, and can be started once")
	}
	k, err := loadKit(a.Args[0])
	if err != nil {
		return nil, err
	}
	r := &agentRun{cmd: a.Cmd}
	r.cmd.ctx = cmp.Or(a.ctx, context.Background())
	o := &r.cmd.Options
	if k.Gemini {
		o.Gemini, o.GeminiArgs = true, a.Args[1:]
	}
	if r.request, err = newRequest(*o, a.Dir); err != nil {
		return nil, err
	}
	settings := r.request.settings
	if settings.FromGemini.NoSandbox {
		// There is no broker then, so the agent runs as it would without Cordon.
		r.Session, r.cmd.Args = k.Unconfined(), slices.Concat([]string{k.Program}, a.Args[1:])
		return r, nil
	}
	stdin, isFile := a.Stdin.(*os.File)
	r.Session, err = k.Open(kit.Situation{
		Host: r.request.host, Settings: settings, Env: a.environ(), Terminal: isFile && term.IsTerminal(int(stdin.Fd())),
	})
	if err != nil {
		return nil, err
	}
	// The kit's secret goes last, where its base URL expects it, and the user's --env wins.
	adds := r.Adds
	o.Secrets, o.Env = slices.Concat(o.Secrets, adds.Secrets), slices.Concat(adds.Env, o.Env)
	o.Create, o.Protect = slices.Concat(o.Create, adds.Create), slices.Concat(o.Protect, adds.Protect)
	o.AllowHosts, o.AllowRegistries = slices.Concat(o.AllowHosts, adds.AllowHosts), slices.Concat(o.AllowRegistries, adds.AllowRegistries)
	o.AllowRequests, o.Publish = slices.Concat(o.AllowRequests, adds.AllowRequests), slices.Concat(o.Publish, adds.Publish)
	o.SecretFiles, o.Image = slices.Concat(o.SecretFiles, adds.SecretFiles), cmp.Or(o.Image, adds.Image)

	r.stop = settings.Checkpoints && !o.Keep
	if o.Keep = o.Keep || r.stop; o.Name == "" && (o.Keep || o.Stage) {
		o.Name = k.Name + "-" + strings.ToLower(rand.Text()[:6])
	}
	r.cmd.Args = slices.Concat([]string{k.Program}, r.Args, a.Args[1:])
	if !r.onHost() && r.installed() {
		r.useInstalled()
	}
	return r, nil
}

// Start prepares the agent's private home, installs its program if the sandbox
// has none, and starts it. Unless it fails, Wait must be called.
func (a *AgentCmd) Start() error {
	r, err := a.resolve()
	if err == nil {
		err = r.start(a)
	}
	if err != nil {
		a.report = Report{ExitCode: ExitCode(err), Denials: []Denial{}, Grants: []Grant{}}
	}
	return err
}

func (r *agentRun) start(a *AgentCmd) error {
	if r.NoLogin != nil {
		return r.NoLogin
	}
	if r.request.settings.FromGemini.NoSandbox {
		a.Cmd = r.cmd
		return a.Cmd.Start()
	}
	if err := r.Prepare(); err != nil {
		return err
	}
	for _, warning := range r.Warnings {
		a.warn(warning)
	}
	attempt := func() error {
		a.Cmd, a.stop = r.cmd, r.stop
		err := a.Cmd.Start()
		if _, cannotRun := errors.AsType[*ExecError](err); cannotRun && a.Options.Keep {
			return errors.Join(err, RemoveSandbox(a.Options.Name, true))
		}
		return err
	}
	canInstall := r.Kit.Package != "" && r.cmd.Args[0] == r.Kit.Program
	// Only the sandbox can say whether it has a program of the host's or of an image's.
	if !canInstall || r.onHost() || r.image() != "" {
		if err := attempt(); ExitCode(err) != ExitNotFound || !canInstall {
			return err
		}
	}
	if err := r.install(); err != nil {
		return err
	}
	r.useInstalled()
	return attempt()
}

// Wait is [Cmd.Wait]. A sandbox that was kept only for Options.Checkpoints is then stopped.
func (a *AgentCmd) Wait() error {
	err := a.Cmd.Wait()
	if !a.stop || errors.Is(err, errNotRunning) {
		return err
	}
	s, stopErr := OpenSandbox(a.Options.Name)
	if stopErr == nil {
		stopErr = s.Stop()
	}
	return cmp.Or(err, stopErr)
}

// Run starts the agent and waits for it.
func (a *AgentCmd) Run() error {
	if err := a.Start(); err != nil {
		return err
	}
	return a.Wait()
}

// Output runs the agent and returns its standard output.
func (a *AgentCmd) Output() ([]byte, error) { return a.capture(false) }

// CombinedOutput runs the agent and returns its standard output and error.
func (a *AgentCmd) CombinedOutput() ([]byte, error) { return a.capture(true) }

func (a *AgentCmd) capture(both bool) ([]byte, error) {
	var output bytes.Buffer
	if a.Stdout = &output; both {
		a.Stderr = &output
	}
	err := a.Run()
	return output.Bytes(), err
}

// AgentPlan is a [Plan] with what the kit adds.
type AgentPlan struct {
	*Plan
	Kit KitInfo `json:"kit"`
	// Command is the agent's whole command line.
	Command []string `json:"command"`
	// Install says what happens where the sandbox lacks the program.
	Install string `json:"install"`
	// Home is the agent's private folder, which is seeded from SeededFrom.
	Home       string `json:"home"`
	SeededFrom string `json:"seeded_from"`
	// Protected lists what cannot be changed in Home.
	Protected []string `json:"protected"`
	Env       []string `json:"env"`
	// Login says how the agent gets at its model, and where the credential lives.
	Login string `json:"login"`
}

// Plan works out how the agent would run. It needs no key, and changes nothing.
func (a *AgentCmd) Plan() (*AgentPlan, error) {
	r, err := a.resolve()
	if err != nil {
		return nil, err
	}
	plan, err := r.cmd.Plan()
	if err != nil {
		return nil, err
	}
	if plan.Notes = append(plan.Notes, r.Warnings...); r.NoLogin != nil {
		cause, _, _ := strings.Cut(r.NoLogin.Error(), "\n")
		plan.Notes = append(plan.Notes, "this run would stop: "+cause)
	}
	install := "never"
	if r.Kit.Package != "" && r.Home != "" {
		install = r.Kit.Package + " from npm into " + r.programFolder() + ", if the sandbox has no " + r.Kit.Program
	}
	return &AgentPlan{
		Plan: plan, Kit: kitInfo(r.Kit), Command: r.cmd.Args, Install: install, Home: r.Home, SeededFrom: r.Origin,
		Protected: listed(r.Adds.Protect), Env: listed(r.Adds.Env), Login: r.Login,
	}, nil
}
