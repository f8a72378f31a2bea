//go:build unix

package cordon

import (
	"errors"
	"os"

	"github.com/cordon-sandbox/cordon/internal/backend"
	"github.com/cordon-sandbox/cordon/internal/backend/native"
	"github.com/cordon-sandbox/cordon/internal/hint"
	"github.com/cordon-sandbox/cordon/internal/state"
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
}

// Doctor checks this host by running a command on each tier.
func Doctor() (*Diagnosis, error) {
	tiers, err := native.Tiers(os.Getenv(native.TierVariable))
	if err != nil {
		return nil, err
	}
	workspace, err := os.MkdirTemp("", "cordon-doctor-")
	if err != nil {
		return nil, err
	}
	defer func() { _ = os.RemoveAll(workspace) }()
	diagnosis := &Diagnosis{Differences: []string{}, Findings: native.Check()}
	for _, tier := range tiers {
		description := tier.Describe()
		finding := Finding{Name: description.Tier + " tier", OK: true, Detail: "ran a command"}
		if err := tryTier(tier, workspace); err != nil {
			finding.OK, finding.Detail = false, err.Error()
			finding.Fix = "see the lines above; in a container, allow user namespaces with --security-opt seccomp=unconfined"
			if hinted, found := errors.AsType[*hint.Error](err); found && !errors.Is(err, backend.ErrUnavailable) {
				finding.Detail, finding.Fix = hinted.Cause.Error(), hinted.Fix
			} else if found {
				finding.Detail = hinted.Cause.Error()
			}
		} else if diagnosis.Tier == "" {
			diagnosis.Tier, diagnosis.Differences = description.Tier, listed(description.Differences)
		}
		diagnosis.Findings = append(diagnosis.Findings, finding)
	}
	for i := range diagnosis.Findings {
		if diagnosis.Findings[i].OK {
			diagnosis.Findings[i].Fix = ""
		}
	}
	if host, err := state.Current(); err == nil {
		_ = os.RemoveAll(host.WorkspaceCache(workspace))
	}
	return diagnosis, nil
}

func tryTier(tier backend.Backend, workspace string) error {
	cmd := Command("/bin/sh", "-c", "echo works > proof")
	cmd.Dir, cmd.tier = workspace, tier
	cmd.Options = Options{Workspace: workspace, Profile: "workspace-write"}
	return cmd.Run()
}
