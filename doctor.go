//go:build unix

package cordon

import (
	"errors"
	"os"
	"slices"
	"strings"
	"sync"

	"github.com/cordon-sandbox/cordon/internal/backend/native"
	"github.com/cordon-sandbox/cordon/internal/base/hint"
	"github.com/cordon-sandbox/cordon/internal/base/paths"
	"github.com/cordon-sandbox/cordon/internal/base/state"
	"github.com/cordon-sandbox/cordon/internal/plan/config"
	"github.com/cordon-sandbox/cordon/internal/policy"
	"github.com/cordon-sandbox/cordon/internal/proto/backend"
)

// Finding is one thing that Doctor checked.
type Finding = backend.Finding

// Diagnosis is what Doctor found.
type Diagnosis struct {
	// Tier is the tier that commands would run on. It is empty if none works.
	Tier string `json:"tier"`
	// Differences says what that tier lacks.
	Differences []string  `json:"differences"`
	Findings    []Finding `json:"findings"`
	// Backends says how each of the other backends fared.
	Backends []Finding `json:"backends"`
}

// Doctor checks this host by running a command on each tier of the default
// backend, and by trying each of the others.
func Doctor() (*Diagnosis, error) {
	host, err := state.Current()
	if err != nil {
		return nil, err
	}
	workspace, err := os.MkdirTemp("", "cordon-doctor-")
	if err != nil {
		return nil, err
	}
	workspace = paths.Real(workspace)
	defer func() { _, _ = os.RemoveAll(workspace), os.RemoveAll(host.WorkspaceCache(workspace)) }()
	tiers, err := tiersOf(&config.Settings{Workspace: workspace}, host, os.Getenv(native.TierVariable))
	if err != nil {
		return nil, err
	}
	diagnosis := &Diagnosis{Differences: []string{}, Findings: native.Check()}
	for _, tier := range tiers {
		description := tier.Describe()
		cmd := trial(Options{Workspace: workspace, Backend: description.Name}, "/bin/sh", "-c", "echo works > proof")
		cmd.tier = tier
		finding := findingOf(description.Tier+" tier", "ran a command", cmd.Run())
		if finding.OK && diagnosis.Tier == "" {
			diagnosis.Tier, diagnosis.Differences = description.Tier, listed(description.Differences)
		}
		diagnosis.Findings = append(diagnosis.Findings, finding)
	}
	for i := range diagnosis.Findings {
		if diagnosis.Findings[i].OK {
			diagnosis.Findings[i].Fix = ""
		}
	}
	others := slices.DeleteFunc(config.Backends(), func(name string) bool { return name == native.Name || name == "seatbelt" })
	diagnosis.Backends = make([]Finding, len(others))
	var trying sync.WaitGroup
	for i, name := range others {
		trying.Go(func() {
			detail, err := tryBackend(Options{Workspace: workspace, Backend: name}, host)
			diagnosis.Backends[i] = findingOf(name, detail, err)
		})
	}
	trying.Wait()
	return diagnosis, nil
}

func findingOf(name, success string, err error) Finding {
	if err == nil {
		return Finding{Name: name, OK: true, Detail: success}
	}
	finding := Finding{Name: name, Detail: err.Error(), Fix: "see the lines above; in a container, allow user namespaces with --security-opt seccomp=unconfined"}
	if hinted, found := errors.AsType[*hint.Error](err); found {
		if finding.Detail = hinted.Cause.Error(); !errors.Is(err, backend.ErrUnavailable) {
			finding.Fix = hinted.Fix
		}
	}
	finding.Detail, _, _ = strings.Cut(finding.Detail, "\n")
	return finding
}

func trial(options Options, name string, args ...string) *Cmd {
	cmd := Command(name, args...)
	options.Profile = string(policy.WorkspaceWrite)
	cmd.Dir, cmd.Options = options.Workspace, options
	return cmd
}

func tryBackend(options Options, host state.Host) (detail string, err error) {
	tiers, err := tiersOf(new(config.Settings(options)), host, "")
	if err != nil {
		return "", err
	}
	if rehearser, rehearses := tiers[0].(backend.Rehearser); rehearses {
		if options.Image, err = rehearser.Rehearse(); err != nil || options.Image == "" {
			return "the engine answers; nothing was started", err
		}
	}
	// An empty image has no program, but only a sandbox that is up can say so.
	if err = trial(options, "/bin/true").Run(); ExitCode(err) == ExitNotFound {
		err = nil
	}
	return "started a sandbox", err
}
