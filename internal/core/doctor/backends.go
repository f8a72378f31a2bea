//go:build unix

package doctor

import (
	"context"
	"slices"
	"sync"

	"github.com/cordon-sandbox/cordon/internal/backend/container"
	"github.com/cordon-sandbox/cordon/internal/backend/engine"
	"github.com/cordon-sandbox/cordon/internal/backend/kube"
	"github.com/cordon-sandbox/cordon/internal/backend/lxc"
	"github.com/cordon-sandbox/cordon/internal/backend/microvm"
	"github.com/cordon-sandbox/cordon/internal/backend/microvm/qemu"
	"github.com/cordon-sandbox/cordon/internal/backend/native"
	"github.com/cordon-sandbox/cordon/internal/backend/registry"
	"github.com/cordon-sandbox/cordon/internal/backend/seatbelt"
	"github.com/cordon-sandbox/cordon/internal/base/state"
	"github.com/cordon-sandbox/cordon/internal/core/exit"
	"github.com/cordon-sandbox/cordon/internal/core/resolve"
	"github.com/cordon-sandbox/cordon/internal/plan/config"
	"github.com/cordon-sandbox/cordon/internal/policy"
	"github.com/cordon-sandbox/cordon/internal/proto/backend"
	"github.com/cordon-sandbox/cordon/internal/proto/wire"
)

// chosen returns the backends that names ask for, where "all" stands for each.
func chosen(names []string) ([]string, error) {
	var backends []string
	for _, given := range names {
		name, err := policy.Choose("backend", given, append(config.Backends(), "all"))
		if err != nil {
			return nil, err
		}
		if backends = append(backends, name); name == "all" {
			backends = append(backends, config.Backends()...)
		}
	}
	return backends, nil
}

// checkBackends tries those that are asked for or that own selects. To start
// another could wake a daemon or reach a cluster, so only its program is looked for.
func checkBackends(
	ctx context.Context, host state.Host, workspace string, own config.Settings, asked []string,
) []backend.Finding {
	names := slices.DeleteFunc(config.Backends(), func(name string) bool {
		return name == native.Name || name == seatbelt.Name
	})
	findings := make([]backend.Finding, len(names))
	hadPause := findPause(host) != 0
	var trying sync.WaitGroup
	for i, name := range names {
		options := config.Settings{Workspace: workspace, Backend: name}
		if name == own.Backend {
			options.Engine, options.EngineFlags, options.Namespace = own.Engine, own.EngineFlags, own.Namespace
		} else if !slices.Contains(asked, name) {
			findings[i] = lookFor(name, host, own.Workspace)
			continue
		}
		trying.Go(func() {
			detail, err := tryBackend(ctx, options, host)
			findings[i] = findingOf(name, detail, err)
		})
	}
	trying.Wait()
	if !hadPause && slices.ContainsFunc(findings, func(f backend.Finding) bool { return !f.Untried }) {
		endPause(host, own)
	}
	return findings
}

func lookFor(name string, host state.Host, workspace string) backend.Finding {
	find := func(program string) (string, error) {
		found, err := engine.Find(host.Env, program, workspace, "install "+program)
		return found.Path, err
	}
	var path string
	var err error
	switch name {
	case container.Docker, container.Podman, container.GVisor:
		path, err = find(name)
	case kube.Name:
		path, err = find("kubectl")
	case microvm.Name:
		path, err = qemu.Find(host.Env, workspace)
	case lxc.Name:
		if path, err = find("incus"); err != nil {
			path, err = find("lxc")
		}
	}
	finding := findingOf(name, path+" is installed", err)
	finding.Untried = true
	return finding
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
	// A run reads the user's config itself, and lists merge.
	options.EngineFlags = nil
	// An empty image has no program, but only a sandbox that is up can say so.
	err = trial(ctx, resolve.Request{Host: host, Options: options, Args: []string{"/bin/true"}})
	if exit.Code(err) == wire.StatusNotFound {
		err = nil
	}
	return "started a sandbox", err
}
