//go:build unix

package cordon

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/cordon-sandbox/cordon/internal/ask/approval"
	"github.com/cordon-sandbox/cordon/internal/base/hint"
	"github.com/cordon-sandbox/cordon/internal/base/paths"
	"github.com/cordon-sandbox/cordon/internal/policy"
)

// Proposal is the least that a command needed, beyond what its options gave it.
type Proposal struct {
	Profile    string   `json:"profile"`
	Read       []string `json:"read"`
	Write      []string `json:"write"`
	Create     []string `json:"create"`
	AllowHosts []string `json:"allow_hosts"`
	HostPorts  []string `json:"host_ports"`
	// Refused lists what no question can open, such as secrets.
	Refused []Denial `json:"refused"`
}

// Learn runs the command with its writes going to a layer that is thrown away,
// says yes to every question about files, and proposes the options that it needed. Reads
// are learnt under the strict profiles. A host that is not allowed is refused and
// proposed. The error is that of Run.
func (c *Cmd) Learn() (Proposal, error) {
	c.throwAway = true
	c.Approve = func(_ context.Context, q Question) Answer {
		// What is sent cannot be thrown away.
		if q.Op == string(policy.Connect) {
			return Deny
		}
		return Once
	}
	err := c.Run()
	if c.run == nil {
		return Proposal{}, err
	}
	return c.run.propose(c.report), err
}

var errLearnNeedsWatch = hint.Wrap(errors.New("learning needs the watch"), "leave out --no-watch")

func (r *run) propose(report Report) Proposal {
	workspace, home := r.settings.Workspace, paths.Real(r.host.Home)
	profile := r.settings.EffectiveProfile()
	proposal := Proposal{Profile: string(profile), Read: []string{}, Write: []string{}, Create: []string{}, AllowHosts: []string{}, HostPorts: []string{}, Refused: []Denial{}}
	proposal.sortDenials(report.Denials)
	var grants []Grant
	wroteWorkspace := false
	for _, grant := range report.Grants {
		if folder := filepath.Dir(grant.Target); approval.IsThrowAway(grant.Target) && !paths.Within(home, folder) {
			grant.Target = folder
		}
		if grant.Target == workspace {
			wroteWorkspace = true
		} else {
			grants = append(grants, Grant{Op: grant.Op, Target: grant.Target})
		}
	}
	if profile == policy.WorkspaceWrite && !wroteWorkspace {
		proposal.Profile = string(policy.ReadOnly)
	} else if profile == policy.ReadOnly && wroteWorkspace {
		proposal.Profile = string(policy.WorkspaceWrite)
	}
	for i, grant := range grants {
		if slices.Contains(grants[:i], grant) || isCovered(grant, grants) {
			continue
		}
		switch _, err := os.Stat(grant.Target); {
		case grant.Op == string(policy.Read):
			proposal.Read = append(proposal.Read, grant.Target)
		case err == nil:
			proposal.Write = append(proposal.Write, grant.Target)
		default:
			proposal.Create = append(proposal.Create, grant.Target)
		}
	}
	return proposal
}

// isCovered reports whether another grant makes g needless. A protected path
// has to be named, whatever is granted around it.
func isCovered(g Grant, all []Grant) bool {
	return slices.ContainsFunc(all, func(other Grant) bool {
		if other == g || other.Op != string(policy.Write) && g.Op == string(policy.Write) {
			return false
		}
		alone := policy.Policy{Rules: []policy.Rule{{Path: other.Target, Writable: true}}}
		return alone.MayWrite(policy.Target{Path: g.Target}, policy.NoRepositories{}).Allowed() ||
			g.Op == string(policy.Read) && paths.Within(g.Target, other.Target)
	})
}

func (p *Proposal) sortDenials(denials []Denial) {
	for _, denial := range denials {
		list := map[string]*[]string{"--allow-host": &p.AllowHosts, "--host-port": &p.HostPorts}
		switch flag, value, _ := strings.Cut(denial.Fix, " "); {
		case list[flag] == nil:
			p.Refused = append(p.Refused, denial)
		case !slices.Contains(*list[flag], value):
			*list[flag] = append(*list[flag], value)
		}
	}
}
