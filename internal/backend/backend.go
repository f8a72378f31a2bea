// Package backend is the seam between the supervisor and a kind of isolation.
// A backend only starts a guest, with the right mounts and no network, and
// hands over a byte stream. All else is written once, on either side of that.
package backend

import (
	"errors"
	"io"
	"os"

	"github.com/cordon-sandbox/cordon/internal/policy"
	"github.com/cordon-sandbox/cordon/internal/wire"
)

// ErrUnavailable means that this host cannot run a backend's tier, so that the
// next tier of the same backend may be tried. No other error leads to a retry.
var ErrUnavailable = errors.New("not available on this host")

// Backend is one tier of one kind of isolation.
type Backend interface {
	Describe() Description
	// Start begins to boot a guest. The policy is worked out meanwhile.
	Start(Options) (Guest, error)
}

// Options is what a backend has to know before the policy is complete.
type Options struct {
	Net       policy.Net
	ThrowAway bool
	// Log takes the guest's own diagnostics. Nil discards them.
	Log *os.File
}

// Guest is a started guest.
type Guest interface {
	// Stream carries the wire protocol. Closing it ends the sandbox.
	Stream() io.ReadWriteCloser
	// Complete adds the backend's part to the set-up.
	Complete(*wire.Setup) error
	// LimitHit names a limit that the backend enforces and that was reached.
	LimitHit() string
	// Wait returns once the sandbox is gone, with all that it made. The
	// stream must have been closed.
	Wait() error
	// LeavesNothing reports whether, once its commands are gone, all that is
	// left of the sandbox is for the kernel to free, so that nobody need Wait.
	LeavesNothing() bool
}

// FilePasser is a Guest that can be handed open files, which then need no relay.
type FilePasser interface {
	PassFiles(tag uint32, files []*os.File) error
	// TakeFile returns the descriptor that the guest has passed out under tag.
	TakeFile(tag uint32) (int, error)
}

// Description is what a backend declares of itself.
type Description struct {
	Name, Tier   string
	Capabilities Capabilities
	// Differences says in words what this tier lacks.
	Differences []string
	// LimitMeans says how each of the given limits would be enforced.
	LimitMeans func(policy.Limits) []string
}

// Capabilities are the ways in which backends differ. The conformance suite
// holds each backend to what it declares.
type Capabilities struct {
	// ProcessIsolation hides the host's processes and System V IPC.
	ProcessIsolation bool `json:"process_isolation"`
	// PrivateTmp makes the literal /tmp writable and private, not only $TMPDIR.
	PrivateTmp bool `json:"private_tmp"`
	// PrivateNetwork gives a sandbox a loopback of its own.
	PrivateNetwork bool `json:"private_network"`
	// TransparentNetwork lets any client reach a host by name. Without it only
	// those that honour proxy variables can.
	TransparentNetwork bool `json:"transparent_network"`
	// HideInWorkspace can hide files inside the workspace.
	HideInWorkspace bool `json:"hide_in_workspace"`
	// RemapMounts can show a path under another name.
	RemapMounts bool `json:"remap_mounts"`
	// NestedSandboxes lets tools such as bubblewrap run inside.
	NestedSandboxes bool `json:"nested_sandboxes"`
	// Watch pauses calls, and protects names at any depth.
	Watch bool `json:"watch"`
	// OptionalWatch keeps the wall standing under --no-watch.
	OptionalWatch bool `json:"optional_watch"`
	// ThrowAway can send all writes to a layer that is then dropped.
	ThrowAway bool `json:"throw_away"`
	// Stage can show a copy in place of the workspace.
	Stage bool `json:"stage"`
}

// Finding is one thing that a backend checked about this host.
type Finding struct {
	Name   string `json:"name"`
	OK     bool   `json:"ok"`
	Detail string `json:"detail"`
	Fix    string `json:"fix,omitempty"`
}
