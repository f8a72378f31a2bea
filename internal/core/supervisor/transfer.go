//go:build unix

package supervisor

import (
	"io"

	"github.com/cordon-sandbox/cordon/internal/proto/wire"
)

// Transfer opens a channel for the changes to one of the guest's trees.
func (s *Sandbox) Transfer(transfer wire.Transfer) (io.ReadWriteCloser, error) {
	return s.request(wire.Request{Transfer: &transfer})
}
