package backend

import (
	"os"

	"github.com/cordon-sandbox/cordon/internal/policy"
	"github.com/cordon-sandbox/cordon/internal/proto/wire"
)

// FileServer is a Guest whose files the supervisor's own process serves and guards.
type FileServer interface {
	// OnBlocked names, before Complete, who decides what the policy refuses.
	OnBlocked(decide func(wire.Blocked) wire.Reply)
	// Grant sets the rules that hold besides the policy's.
	Grant([]policy.Rule)
	// EndGrants drops what decide has granted.
	EndGrants()
	SetReadOnlyWorkspace(bool)
	// Hold serves no request until release.
	Hold() (release func())
	// BeforeCommand is called as each command starts, and must not wait.
	BeforeCommand()
}

// Saver is a Guest whose memory can be saved.
type Saver interface {
	// Save writes the state of a paused sandbox, which then changes no file until
	// finish. That either lets it carry on, or ends it.
	Save(*os.File) (finish func(carryOn bool), err error)
}

// Restorer is a Backend whose guests are Savers.
type Restorer interface {
	// Restoring returns a backend that starts from a saved state, whose files must
	// be back in place. granted holds from the start, for the files that are open.
	Restoring(saved string, granted []policy.Rule) Backend
}
