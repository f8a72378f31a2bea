//go:build unix

// Package kube runs the guest in a Kubernetes pod, through kubectl and the
// user's own context. The pod works on copies of the host's files.
package kube

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/cordon-sandbox/cordon/internal/backend/container"
	"github.com/cordon-sandbox/cordon/internal/backend/engine"
	"github.com/cordon-sandbox/cordon/internal/base/hint"
	"github.com/cordon-sandbox/cordon/internal/base/state"
	"github.com/cordon-sandbox/cordon/internal/files/mirror"
	"github.com/cordon-sandbox/cordon/internal/plan/config"
	"github.com/cordon-sandbox/cordon/internal/policy"
	"github.com/cordon-sandbox/cordon/internal/proto/backend"
	"github.com/cordon-sandbox/cordon/internal/proto/wire"
)

// Name is the backend's.
const Name = "kube"

// tier implements backend.Backend for one wall inside the pod.
type tier struct {
	settings *config.Settings
	host     state.Host
	wall     wire.Wall
}

// Tiers returns the tiers to try, best first.
func Tiers(settings *config.Settings, host state.Host) []backend.Backend {
	plain := tier{settings, host, wire.Engine}
	if settings.NoWatch || plain.isGVisor() {
		return []backend.Backend{plain}
	}
	return []backend.Backend{tier{settings, host, wire.Landlock}, plain}
}

// isGVisor goes by the usual names, only to spare a pod that could have no deputy.
func (t tier) isGVisor() bool {
	return t.settings.RuntimeClass == "gvisor" || t.settings.RuntimeClass == "runsc"
}

func (t tier) image() string { return cmp.Or(t.settings.Image, container.DefaultImage) }

func (t tier) Describe() backend.Description {
	watch := t.wall == wire.Landlock
	d := backend.Description{
		Name: Name, Tier: "deputy", LimitMeans: limitMeans,
		Capabilities: backend.Capabilities{
			ProcessIsolation: true, PrivateTmp: true, PrivateNetwork: true, HideInWorkspace: true, RemapMounts: true,
			Watch: watch, OptionalWatch: true, Stage: true, SimpleTerminal: t.isGVisor(),
		},
		Differences: []string{
			"commands see the image " + t.image() + ", and copies of the paths above; " +
				"changes to the workspace come back when a command ends",
			fmt.Sprintf("outside the workspace nothing can be written, and at most %d MiB can be read", maxOthers>>20),
			"only clients that honour proxy variables reach a host by name, even on an open network; there is no UDP",
			"caches start empty in each pod",
			engine.ReadsAhead,
		},
	}
	if !watch {
		d.Tier = "plain"
		d.Differences = append(d.Differences,
			"a protected or read-only path can be changed in the pod, but that change is not copied back",
			"except under gVisor, commands have no Internet socket, loopback included, "+
				"so no host, port or secret can be allowed")
	}
	return d
}

func limitMeans(limits policy.Limits) (means []string) {
	if limits.Memory > 0 {
		means = append(means,
			fmt.Sprintf("--memory %d bytes, by a watchdog inside, with the pod's limit behind it", limits.Memory))
	}
	if limits.Pids > 0 {
		means = append(means, fmt.Sprintf("--pids %d, by a watchdog inside", limits.Pids))
	}
	if limits.CPUs > 0 {
		means = append(means, fmt.Sprintf("--cpus %g, by the pod's limit and CPU affinity", limits.CPUs))
	}
	return means
}

// Guest is a guest in a pod.
type Guest struct {
	backend.Guest
	// Roots are the trees to copy in, once the set-up is complete.
	Roots []mirror.Root
}

func (t tier) Start(options backend.Options) (backend.Guest, error) {
	if t.settings.Dockerfile != "" {
		return nil, hint.Wrap(errors.New("the kube backend builds no image"),
			"build it, push it to a registry, and name it with --image")
	}
	c, err := t.find()
	if err != nil {
		return nil, err
	}
	g := &Guest{}
	g.Guest = engine.Deferred(func(setup *wire.Setup) (engine.Running, error) {
		layout, err := engine.Lay(setup)
		if err == nil {
			g.Roots, err = t.roots(setup, layout)
		}
		if err != nil {
			return engine.Running{}, err
		}
		pod := t.pod(options.Name, setup, g.Roots)
		t.translate(setup, layout)
		return c.launch(pod, options)
	})
	return g, nil
}

func (t tier) translate(setup *wire.Setup, layout *engine.Layout) {
	p := setup.Policy
	needsGateway := len(p.Hosts) > 0 || p.Net == policy.NetOpen || len(t.settings.Publish) > 0
	layout.Translate(t.wall)
	// The pod has an eth0, and many clusters ignore NetworkPolicy.
	setup.OwnNetwork, setup.SimpleTerminal = false, t.isGVisor()
	switch {
	case t.wall == wire.Landlock:
	case needsGateway:
		setup.Seal = wire.SealWithGateway
	default:
		setup.Seal = wire.SealAnyhow
	}
}

// Rehearse implements backend.Rehearser, and makes no pod.
func (t tier) Rehearse() (string, error) {
	c, err := t.find()
	if err != nil {
		return "", err
	}
	for _, what := range [][]string{{"pods"}, {"pods", "--subresource=exec"}} {
		answer, err := c.ask(nil, append([]string{"auth", "can-i", "create"}, what...)...)
		if answer == "no" {
			return "", hint.Wrap(errors.New("this context may not create pods, or exec in them"), fixRights)
		} else if err != nil {
			return "", explain(err)
		}
	}
	return "", nil
}
