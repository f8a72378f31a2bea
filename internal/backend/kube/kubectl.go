//go:build unix

package kube

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/cordon-sandbox/cordon/internal/backend/engine"
	"github.com/cordon-sandbox/cordon/internal/base/hint"
)

// callPatience bounds a call that waits for nothing but the API server.
const callPatience = 30 * time.Second

// cluster is all that kubectl needs to come back to the same place, even after
// the user has switched contexts.
type cluster struct {
	Kubeconfig string   `json:"kubeconfig"`
	Flags      []string `json:"flags"`
}

// client is a tier whose kubectl has been found.
type client struct {
	tier
	program engine.Program
	cluster
}

func (t tier) find() (c client, err error) {
	s := t.settings
	c = client{tier: t, cluster: cluster{Flags: s.EngineFlags}}
	fix := "install kubectl, or choose another --backend"
	c.program, err = engine.Find(t.host.Env, cmp.Or(s.Engine, "kubectl"), s.Workspace, fix)
	if err != nil {
		return c, err
	}
	// kubectl is not run from the current folder.
	files := filepath.SplitList(t.host.Env.Get("KUBECONFIG"))
	for i, file := range files {
		if file != "" && !filepath.IsAbs(file) {
			files[i] = filepath.Join(t.host.Dir, file)
		}
	}
	c.Kubeconfig = strings.Join(files, ":")
	current, err := c.ask(nil, "config", "current-context")
	if err == nil {
		c.Flags = slices.Concat([]string{"--context=" + current}, c.Flags)
	} else if len(s.EngineFlags) == 0 && t.host.Env.Get("KUBERNETES_SERVICE_HOST") == "" {
		return c, hint.Wrap(fmt.Errorf("there is no cluster to use: %w", err),
			"choose one with `kubectl config use-context`, or point KUBECONFIG at its file")
	}
	if s.Namespace != "" {
		c.Flags = slices.Concat(c.Flags, []string{"--namespace=" + s.Namespace})
	}
	return c, nil
}

func (c client) command(ctx context.Context, args ...string) *exec.Cmd {
	cmd := c.program.Command(ctx, slices.Concat(c.Flags, args)...)
	// A kuberc could make a delete interactive.
	cmd.Env = append(cmd.Env, "KUBECONFIG="+c.Kubeconfig, "KUBERC=off")
	return cmd
}

// ask runs kubectl. Its failure is an *engine.Failure.
func (c client) ask(input io.Reader, args ...string) (string, error) {
	ctx, cancel := context.WithTimeout(context.Background(), callPatience)
	defer cancel()
	var output bytes.Buffer
	cmd := c.command(ctx, args...)
	cmd.Stdin, cmd.Stdout = input, &output
	if args[0] == "delete" {
		// Ctrl-C must not cut the cleaning up short.
		cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	}
	err := engine.Run(cmd, nil)
	if failure, failed := errors.AsType[*engine.Failure](err); failed && ctx.Err() != nil {
		failure.Said = fmt.Sprintf("no answer from the cluster within %v", callPatience)
	} else if failed {
		failure.Said = withoutLogLines(failure.Said)
	}
	return strings.TrimSpace(output.String()), err
}

// withoutLogLines drops what kubectl logs on its way to saying the same in words.
func withoutLogLines(said string) string {
	lines := slices.DeleteFunc(strings.Split(said, "\n"), func(line string) bool {
		return strings.Contains(line, ".go:")
	})
	return cmp.Or(strings.Join(lines, "\n"), said)
}

// remove reports whether the pod is gone.
func (c client) remove(name string) bool {
	_, err := c.ask(nil, "delete", "pod", name, "--wait=false", "--ignore-not-found")
	return err == nil
}

const (
	fixRights = "have the cluster's administrator apply deploy/kubernetes for you, " +
		"and name that namespace with --namespace"
	fixImage = "use an image that has sh, sleep, head, chmod and mkdir"
)

func mentions(err error, phrases ...string) bool {
	failure, failed := errors.AsType[*engine.Failure](err)
	return failed && failure.Mentions(phrases...)
}

func isUnreachable(err error) bool {
	return mentions(err, "connection refused", "was refused", "unable to connect to the server", "no such host")
}

// explain adds the fix to what kubectl said.
func explain(err error) error {
	if _, hinted := errors.AsType[*hint.Error](err); hinted || !mentions(err, "") {
		return err
	}
	fix := "see whether `kubectl get pods` works by itself"
	switch {
	case isUnreachable(err), mentions(err, "no answer from"):
		fix = "start the cluster, or choose another with `kubectl config use-context`"
	case mentions(err, "unauthorized", "must be logged in", "provide credentials"):
		fix = "log in to the cluster again"
	case mentions(err, "runtimeclass"):
		fix = "give --runtime-class one that `kubectl get runtimeclasses` lists"
	case mentions(err, "quota", "usage per"):
		fix = "set --memory and --cpus to fit the namespace's quota, or run fewer sandboxes at once"
	case mentions(err, "cannot create", "cannot get", "cannot list", "cannot watch", "namespaces \""):
		fix = fixRights
	case mentions(err, "forbidden", "denied the request", "is invalid"):
		fix = "ask the cluster's administrator which namespace admits a restricted pod; " +
			"where the cluster assigns user ids, add --image-user"
	case mentions(err, "exec format error", "syntax error"):
		fix = "the node has another architecture: name a cordon-guest built for it in $" + engine.GuestVariable
	case mentions(err, ": not found"):
		fix = fixImage
	}
	return hint.Wrap(err, fix)
}
