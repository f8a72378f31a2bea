//go:build unix

package cordon

import (
	"errors"
)

// ErrNotConfirmed means that a question got no yes.
var ErrNotConfirmed = errors.New("nobody said yes")

// Confirm puts q to whoever would answer the command's questions, and records
// it in the audit log. It runs nothing, and saves no answer.
func (c *Cmd) Confirm(q Question) error {
	if c.ctx == nil {
		return errors.New("only a Cmd that Command or Shell made can ask")
	}
	r, err := c.newRun()
	if err != nil || r.desk.Confirm(q) {
		return err
	}
	r.desk.Deny(Denial{Op: q.Op, Target: q.Target, Process: q.Process, Rule: q.Reason})
	return ErrNotConfirmed
}
