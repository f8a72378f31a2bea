//go:build unix

package lxc

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"path/filepath"
	"slices"
	"strings"

	"github.com/cordon-sandbox/cordon/internal/backend/engine"
	"github.com/cordon-sandbox/cordon/internal/base/hint"
	"github.com/cordon-sandbox/cordon/internal/proto/wire"
)

// local keeps the client from its config, whose default remote or project
// could lead to another container of the same name.
const local = "--force-local"

// client drives one container.
type client struct {
	engine.Program
	container string
	// socket is empty where only the client can reach the daemon.
	socket socket
}

// command is the client's name, for messages.
func (c client) command() string { return filepath.Base(c.Path) }

func (c client) url() string { return "/1.0/instances/" + c.container }

// query makes a request about the container.
func (c client) query(method string, body []byte) ([]byte, error) {
	if c.socket != "" {
		answer, err := c.socket.ask(method, c.url(), "", body)
		return answer.Metadata, err
	}
	said, err := c.Output(local, "query", "--request="+method, "--data="+string(body), c.url())
	return []byte(said), err
}

func (c client) inspect() (found instance, err error) {
	said, err := c.query(http.MethodGet, nil)
	if err != nil {
		return found, err
	}
	if err := json.Unmarshal(said, &found); err != nil {
		return found, hint.Wrap(fmt.Errorf("%s did not describe the container: %w", c.command(), err),
			"name the client of LXD or Incus with --engine")
	}
	return found, nil
}

// attach adds all the devices in one call.
func (c client) attach(devices map[string]device) error {
	patch, err := json.Marshal(struct {
		Devices map[string]device `json:"devices"`
	}{devices})
	if err == nil {
		_, err = c.query(http.MethodPatch, patch)
	}
	return err
}

func (c client) detach(devices []string) error {
	if c.socket != "" {
		return c.socket.detach(c.url(), devices)
	}
	_, err := c.Output(append([]string{local, "config", "device", "remove", c.container}, devices...)...)
	return err
}

func (c client) execArguments(flags []string, command ...string) []string {
	mode := []string{"--mode=non-interactive", "--cwd=/", "--"}
	return slices.Concat([]string{local, "exec", c.container}, flags, mode, command)
}

// cleanUp removes what is left of a run that did not end well.
func (c client) cleanUp(run string) error {
	found, err := c.inspect()
	if isMissing(err) {
		return nil
	}
	left := found.devicesNamed(run)
	if len(left) == 0 {
		return err
	}
	// This fails where the guest has tidied up by itself, since it is then gone too.
	_, _ = c.Output(c.execArguments(nil, guestPath, wire.TidyArgument)...)
	if err := c.detach(left); err != nil {
		return hint.Wrap(fmt.Errorf("the workspace is still attached to %s: %w", c.container, err),
			"the next run tries again, or run: "+c.removal(left))
	}
	return nil
}

func (c client) removal(devices []string) string {
	return c.command() + " config device remove " + c.container + " " + strings.Join(devices, " ")
}

func isMissing(err error) bool {
	failure, failed := errors.AsType[*engine.Failure](err)
	return failed && failure.Mentions("instance not found", "error: not found") ||
		failed && strings.EqualFold(failure.Said, "not found")
}

// explain adds the fix to what the client said.
func (c client) explain(err error) error {
	failure, failed := errors.AsType[*engine.Failure](err)
	if _, hinted := errors.AsType[*hint.Error](err); hinted || !failed {
		return err
	}
	fix := "see whether `" + c.command() + " list` and `" + c.command() + " exec` work by themselves"
	switch {
	case isMissing(err):
		err = errors.New("there is no container named " + c.container)
		fix = "name another with --image, or create it: " + c.command() + " launch IMAGE " + c.container
	case failure.Mentions("socket") && failure.Mentions("permission"):
		fix = "get access to the daemon's socket, as by joining the lxd or incus-admin group"
	case failure.Mentions("socket", "daemon"):
		fix = "start the daemon of LXD or Incus, or point LXD_DIR or INCUS_DIR at one that runs"
	case failure.Mentions("same path", "non-reusable operation", "instance is busy"):
		err, fix = c.inUse(), "try again when that has ended, or name another container with --image"
	case failure.Mentions("shift", "idmap"):
		fix = "run Cordon as an ordinary user, whose id the container can map"
	case failure.Mentions("device"):
		fix = "check each --read, --write and --mount; the daemon must be able to reach them"
	}
	return hint.Wrap(err, fix)
}

func (c client) inUse() error {
	return errors.New("the container " + c.container + " is in use by another sandbox")
}
