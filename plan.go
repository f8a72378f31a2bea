//go:build unix

package cordon

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/cordon-sandbox/cordon/internal/core/supervisor"
	"github.com/cordon-sandbox/cordon/internal/plan/compose"
	"github.com/cordon-sandbox/cordon/internal/plan/config"
	"github.com/cordon-sandbox/cordon/internal/policy"
	"github.com/cordon-sandbox/cordon/internal/policy/shellrules"
	"github.com/cordon-sandbox/cordon/internal/proto/backend"
	"github.com/cordon-sandbox/cordon/internal/proto/wire"
)

// Capabilities are the ways in which backends and their tiers differ.
type Capabilities = backend.Capabilities

// Plan says what a sandbox with some options would allow on this host.
type Plan struct {
	Backend   string `json:"backend"`
	Tier      string `json:"tier"`
	Profile   string `json:"profile"`
	Workspace string `json:"workspace"`
	Net       string `json:"net"`
	// Hosts is the allow-list, and Routes the rest of what the gateway does.
	Hosts  []string `json:"hosts"`
	Routes []string `json:"routes"`
	// Files lists what is readable or writable. The deepest path wins.
	Files []FileRule `json:"files"`
	// Secrets lists the secret paths that exist. Absent ones are covered too.
	Secrets []string `json:"secrets"`
	// Hide lists the patterns that are hidden.
	Hide    []string `json:"hide"`
	Sockets []string `json:"sockets"`
	// DroppedEnv names the variables that look secret and stay outside.
	DroppedEnv []string `json:"dropped_env"`
	// Limits says how each limit is enforced.
	Limits       []string     `json:"limits"`
	ConfigFiles  []string     `json:"config_files"`
	Capabilities Capabilities `json:"capabilities"`
	// Warnings are said on every run.
	Warnings []string `json:"warnings"`
	// Notes holds the warnings, and what differs on this tier.
	Notes []string `json:"notes"`
	EnginePlan
	// Rules is the profile that the seatbelt backend generates.
	Rules string `json:"rules,omitempty"`
	// ExcludeTools and OnlyTools limit the tools that a model may call.
	ExcludeTools []string `json:"exclude_tools,omitempty"`
	OnlyTools    []string `json:"only_tools,omitempty"`
	// GeminiFiles lists those of Gemini CLI's files that were read.
	GeminiFiles []string `json:"gemini_files,omitempty"`
	// Bashrc is sourced before the command.
	Bashrc string `json:"bashrc,omitempty"`
	// Line is set for a shell line.
	Line *LinePlan `json:"line,omitempty"`

	composed *compose.Plan
}

// LinePlan is what the command rules make of a shell line.
type LinePlan struct {
	Profile  string `json:"profile"`
	Decision string `json:"decision"`
	Reason   string `json:"reason"`
}

// FileRule gives access to a path and all beneath it.
type FileRule struct {
	Path string `json:"path"`
	// Access is "read" or "write".
	Access string `json:"access"`
	// Origin is the flag or the built-in rule behind it.
	Origin string `json:"origin"`
}

// NewPlan works out what options mean, with relative paths starting at the
// current folder. It tries the backend to learn its tier, but runs no command.
func NewPlan(options Options) (*Plan, error) {
	r, err := newRequest(options, "")
	if err != nil {
		return nil, err
	}
	return r.plan()
}

// Plan works out how the command would run, and runs nothing.
func (c *Cmd) Plan() (*Plan, error) {
	r, err := newRequest(c.Options, c.Dir)
	if err != nil {
		return nil, err
	}
	if err := r.fitGemini(c); err != nil {
		return nil, err
	}
	if c.line == nil {
		return r.commandPlan()
	}
	j, err := r.judge(*c.line, c.Options.Profile != "")
	if err != nil {
		return nil, err
	}
	r.mode.ReadOnly = j.Profile == shellrules.ReadOnly
	plan, err := r.commandPlan()
	if err == nil {
		plan.Line = &LinePlan{string(j.Profile), string(cmp.Or(j.Decision, shellrules.Allow)), j.Reason}
	}
	return plan, err
}

func (r *request) commandPlan() (*Plan, error) {
	if r.settings.FromGemini.NoSandbox {
		return unconfinedPlan(r.settings), nil
	}
	if _, err := r.toolCalls(); err != nil {
		return nil, err
	}
	r.followWorkspace()
	return r.plan()
}

func (r *request) plan() (*Plan, error) {
	var composed *compose.Plan
	var rules string
	if err := r.firstAvailable(func(tier backend.Backend) (err error) {
		if err = probe(tier); err == nil {
			composed, err = r.compose(tier)
		}
		if writer, writes := tier.(backend.RuleWriter); writes && err == nil {
			rules, err = writer.Rules(composed.Setup)
		}
		return err
	}); err != nil {
		return nil, err
	}
	plan := describe(composed)
	plan.Rules = rules
	return plan, nil
}

// probe builds an empty sandbox, and takes it down again.
func probe(tier backend.Backend) error {
	if !tier.Describe().QuickToTry {
		return nil
	}
	guest, err := tier.Start(backend.Options{Net: policy.NetOff})
	if err != nil {
		return err
	}
	empty := &policy.Policy{Net: policy.NetOff, Watch: true, Rules: []policy.Rule{{Path: "/"}}}
	sandbox, err := supervisor.Open(guest, &wire.Setup{Policy: empty}, supervisor.Services{})
	if err != nil {
		return err
	}
	return cmp.Or(sandbox.Ready(), sandbox.Close())
}

func describe(composed *compose.Plan) *Plan {
	p, b := composed.Policy, composed.Backend
	_, dropped := composed.Environment(os.Environ(), p.Workspace)
	plan := &Plan{
		Backend: b.Name, Tier: b.Tier, Profile: string(p.Profile), Workspace: p.Workspace, Net: string(p.Net),
		Hosts: listed(p.Hosts), Routes: routes(composed.Settings), Secrets: []string{}, Hide: listed(p.Hide), Sockets: listed(p.Sockets), DroppedEnv: listed(dropped),
		Limits: listed(b.LimitMeans(p.Limits)), ConfigFiles: listed(composed.Settings.Files),
		Capabilities: b.Capabilities, Warnings: listed(composed.Warnings),
		Notes: listed(slices.Concat(composed.Warnings, b.Differences)), composed: composed,
	}
	plan.addSettings(composed.Settings)
	plan.addModelHosts()
	access := map[bool]string{false: string(policy.Read), true: string(policy.Write)}
	for _, rule := range p.Rules {
		plan.Files = append(plan.Files, FileRule{rule.Path, access[rule.Writable], rule.Origin})
	}
	for _, mount := range p.Mounts {
		plan.Files = append(plan.Files, FileRule{mount.To, access[mount.Writable], "--mount of " + mount.From})
	}
	slices.SortStableFunc(plan.Files, func(a, b FileRule) int { return strings.Compare(a.Path, b.Path) })
	for _, secret := range p.Secrets {
		if _, err := os.Lstat(secret); err == nil && !p.MayRead(policy.Target{Path: secret}).Allowed() {
			plan.Secrets = append(plan.Secrets, secret)
		}
	}
	if timeout := composed.Settings.Timeout; timeout > 0 {
		plan.Limits = append(plan.Limits, fmt.Sprintf("--timeout %v, by SIGTERM and then SIGKILL", timeout))
	}
	if composed.Settings.NoWatch {
		plan.Capabilities.Watch = false
		plan.Notes = append(plan.Notes, "--no-watch: only protected paths that exist now, within two levels of a writable folder, "+
			"are protected, and only until the host replaces them; git cannot update its config")
	}
	return plan
}

func routes(s *config.Loaded) []string {
	lines := []string{}
	add := func(what string, items ...string) {
		for _, item := range items {
			if item != "" {
				lines = append(lines, what+" "+item)
			}
		}
	}
	add("deny", s.DenyHosts...)
	add("pin", s.AddHosts...)
	add("publish", s.Publish...)
	add("broker", s.Secrets...)
	add("allow request", s.AllowRequests...)
	add("deny request", s.DenyRequests...)
	add("proxy command", s.ProxyCommand)
	return lines
}

// listed keeps an empty list from becoming null in JSON.
func listed(items []string) []string { return append([]string{}, items...) }
