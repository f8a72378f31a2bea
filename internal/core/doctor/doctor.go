//go:build unix

// Package doctor checks a host by trying its backends.
package doctor

import (
	"context"
	"errors"
	"os"
	"slices"
	"strings"
	"sync"

	"github.com/cordon-sandbox/cordon/internal/backend/native"
	"github.com/cordon-sandbox/cordon/internal/backend/registry"
	"github.com/cordon-sandbox/cordon/internal/base/hint"
	"github.com/cordon-sandbox/cordon/internal/base/paths"
	"github.com/cordon-sandbox/cordon/internal/base/state"
	"github.com/cordon-sandbox/cordon/internal/core/exit"
	"github.com/cordon-sandbox/cordon/internal/core/resolve"
	"github.com/cordon-sandbox/cordon/internal/core/run"
	"github.com/cordon-sandbox/cordon/internal/plan/config"
	"github.com/cordon-sandbox/cordon/internal/policy"
	"github.com/cordon-sandbox/cordon/internal/proto/backend"
	"github.com/cordon-sandbox/cordon/internal/proto/wire"
)

// Diagnosis is what a check of the host found.
type Diagnosis struct {
	// Tier is the tier that commands would run on. It is empty if none works.
	Tier string `json:"tier"`
	// Differences says what that tier lacks.
	Differences []string          `json:"differences"`
	Findings    []backend.Finding `json:"findings"`
	// Backends says how each of the other backends fared.
	Backends []backend.Finding `json:"backends"`
}

// Check checks this host by running a command on each tier of the default
// backend, and by trying each of the others.
func Check(ctx context.Context, host state.Host) (*Diagnosis, error) {
	workspace, err := os.MkdirTemp(host.TempDir(), "cordon-doctor-")
	if err != nil {
		return nil, err
	}
	workspace = paths.Real(workspace)
	defer func() { _, _ = os.RemoveAll(workspace), os.RemoveAll(host.WorkspaceCache(workspace)) }()
	tiers, err := registry.Tiers(&config.Settings{Workspace: workspace}, host, host.Env.Get(native.TierVariable))
	if err != nil {
		return nil, err
	}
	diagnosis := &Diagnosis{Differences: []string{}, Findings: native.Check()}
	for _, tier := range tiers {
		description := tier.Describe()
		err := trial(ctx, resolve.Request{
			Host: host, Options: config.Settings{Workspace: workspace, Backend: description.Name}, Tier: description.Tier,
			Args: []string{"/bin/sh", "-c", "echo works > proof"},
		})
		finding := findingOf(description.Tier+" tier", "ran a command", err)
		if finding.OK && diagnosis.Tier == "" {
			diagnosis.Tier, diagnosis.Differences = description.Tier, append([]string{}, description.Differences...)
		}
		diagnosis.Findings = append(diagnosis.Findings, finding)
	}
	for i := range diagnosis.Findings {
		if diagnosis.Findings[i].OK {
			diagnosis.Findings[i].Fix = ""
		}
	}
	others := slices.DeleteFunc(config.Backends(), func(name string) bool { return name == native.Name || name == "seatbelt" })
	diagnosis.Backends = make([]backend.Finding, len(others))
	var trying sync.WaitGroup
	for i, name := range others {
		trying.Go(func() {
			detail, err := tryBackend(ctx, config.Settings{Workspace: workspace, Backend: name}, host)
			diagnosis.Backends[i] = findingOf(name, detail, err)
		})
	}
	trying.Wait()
	return diagnosis, nil
}

func findingOf(name, success string, err error) backend.Finding {
	if err == nil {
		return backend.Finding{Name: name, OK: true, Detail: success}
	}
	finding := backend.Finding{Name: name, Detail: err.Error(), Fix: "see the lines above; in a container, allow user namespaces with --security-opt seccomp=unconfined"}
	if hinted, found := errors.AsType[*hint.Error](err); found {
		if finding.Detail = hinted.Cause.Error(); !errors.Is(err, backend.ErrUnavailable) {
			finding.Fix = hinted.Fix
		}
	}
	finding.Detail, _, _ = strings.Cut(finding.Detail, "\n")
	return finding
}

func trial(ctx context.Context, request resolve.Request) error {
	request.Dir, request.Options.Profile = request.Options.Workspace, string(policy.WorkspaceWrite)
	started, err := run.Start(ctx, request, run.Client{Env: request.Host.Env})
	if err != nil {
		return err
	}
	return started.Wait()
}

func tryBackend(ctx context.Context, options config.Settings, host state.Host) (detail string, err error) {
	tiers, err := registry.Tiers(new(options), host, "")
	if err != nil {
		return "", err
	}
	if rehearser, rehearses := tiers[0].(backend.Rehearser); rehearses {
		if options.Image, err = rehearser.Rehearse(); err != nil || options.Image == "" {
			return "the engine answers; nothing was started", err
		}
	}
	// An empty image has no program, but only a sandbox that is up can say so.
	err = trial(ctx, resolve.Request{Host: host, Options: options, Args: []string{"/bin/true"}})
	if exit.Code(err) == wire.StatusNotFound {
		err = nil
	}
	return "started a sandbox", err
}
