//go:build unix

package kube

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/cordon-sandbox/cordon/internal/backend/engine"
	"github.com/cordon-sandbox/cordon/internal/base/display"
	"github.com/cordon-sandbox/cordon/internal/base/environ"
	"github.com/cordon-sandbox/cordon/internal/base/hint"
)

// WaitVariable sets how long a pod may take to be scheduled and to start.
const WaitVariable = "CORDON_KUBE_WAIT"

const defaultWait = 3 * time.Minute

func startPatience(env environ.Env) (time.Duration, error) {
	text := strings.TrimSpace(env.Get(WaitVariable))
	wait, err := time.ParseDuration(cmp.Or(text, defaultWait.String()))
	if err != nil || wait <= 0 {
		return 0, hint.Wrap(fmt.Errorf("%s: %q is not a time", WaitVariable, text), "write it like 90s or 10m")
	}
	return wait, nil
}

type cause struct{ Reason, Message string }

func (c cause) String() string {
	return display.Clean(strings.Trim(c.Reason+": "+strings.TrimSpace(c.Message), ": "))
}

type observedPod struct {
	Metadata struct{ DeletionTimestamp string }
	Status   struct {
		cause
		Phase      string
		Conditions []struct {
			cause
			Type, Status string
		}
		InitContainerStatuses, ContainerStatuses []containerStatus
	}
}

type containerStatus struct {
	Name  string
	State struct {
		Waiting, Running *cause
		Terminated       *struct {
			cause
			ExitCode int
		}
	}
}

// progress says whether the pod runs, or else why it never will, or else what it waits for.
func (p *observedPod) progress() (running bool, unscheduled string, err error) {
	if p.Metadata.DeletionTimestamp != "" {
		return false, "", hint.Wrap(errors.New("the pod was deleted before it started"), "run the command again")
	}
	for _, c := range slices.Concat(p.Status.InitContainerStatuses, p.Status.ContainerStatuses) {
		switch waiting, ended := c.State.Waiting, c.State.Terminated; {
		case c.Name == sandboxContainer && c.State.Running != nil:
			return true, "", nil
		case ended != nil && (ended.ExitCode != 0 || c.Name == sandboxContainer):
			cause := fmt.Errorf("the pod ended as it started, with status %d: %v", ended.ExitCode, ended.cause)
			return false, "", hint.Wrap(cause, fixImage)
		case waiting == nil:
		case strings.Contains(waiting.Reason, "Image"):
			return false, "", hint.Wrap(fmt.Errorf("the pod's image cannot be pulled: %v", waiting),
				"name one with --image that the nodes can pull; "+
					"a private registry needs imagePullSecrets on the default service account")
		case strings.HasSuffix(waiting.Reason, "Error"):
			return false, "", hint.Wrap(fmt.Errorf("the pod cannot start: %v", waiting),
				fixImage+"; with --image-user, its user must be a number other than 0")
		}
	}
	if p.Status.Phase == "Failed" {
		return false, "", hint.Wrap(fmt.Errorf("the node refused the pod: %v", p.Status.cause),
			"lower --memory or --cpus, or run the command again")
	}
	for _, condition := range p.Status.Conditions {
		if condition.Type == "PodScheduled" && condition.Status == "False" {
			unscheduled = condition.String()
		}
	}
	return false, unscheduled, nil
}

// awaitStart follows the pod until it runs. A full cluster may make room, so that alone is waited out.
func (c client) awaitStart(parent context.Context, name string, patience time.Duration, progress io.Writer) error {
	ctx, cancel := context.WithTimeout(parent, patience)
	defer cancel()
	updates, output := io.Pipe()
	defer updates.Close()
	watch := c.command(ctx, "get", "pod", name, "--watch", "--output=json")
	watch.Stdout = output
	go func() { _ = output.CloseWithError(engine.Run(watch, nil)) }()
	waitsFor := ""
	for decoder := json.NewDecoder(updates); ; {
		var p observedPod
		switch err := decoder.Decode(&p); {
		case parent.Err() != nil:
			return parent.Err()
		case ctx.Err() != nil && waitsFor != "":
			return hint.Wrap(fmt.Errorf("no node took the pod within %v: %s", patience, waitsFor),
				"lower --memory or --cpus, run fewer at once, or wait longer with $"+WaitVariable)
		case ctx.Err() != nil:
			return hint.Wrap(fmt.Errorf("the pod did not start within %v", patience),
				"see why with `kubectl events --for pod/"+name+"`; a large image may need a longer $"+WaitVariable)
		case err != nil:
			return fmt.Errorf("following the pod: %w", err)
		}
		running, unscheduled, err := p.progress()
		if running || err != nil {
			return err
		}
		if waitsFor == "" && unscheduled != "" && progress != nil {
			display.Say(progress, fmt.Sprintf("waiting up to %v for a node: %s", patience, unscheduled))
		}
		waitsFor = unscheduled
	}
}

// fate says why a pod's stream has ended by itself.
func (c client) fate(name string) error {
	var p observedPod
	what := "the connection to it was lost, or Cordon's process in it was killed"
	answer, err := c.ask(nil, "get", "pod", name, "--ignore-not-found", "--output=json")
	switch {
	case err != nil:
		what = "the cluster cannot be reached"
	case json.Unmarshal([]byte(answer), &p) != nil || p.Metadata.DeletionTimestamp != "":
		what = "it was deleted"
	case p.Status.Reason != "":
		what = p.Status.String()
	case strings.Contains(answer, "OOMKilled"):
		what = "it ran out of memory"
	}
	return hint.Wrap(fmt.Errorf("the pod %s ended during the run: %s", name, what),
		"run the command again; nothing that it changed has come back")
}
