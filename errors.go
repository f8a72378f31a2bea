package cordon

import (
	"errors"
	"strconv"

	"github.com/cordon-sandbox/cordon/internal/proto/wire"
)

// The exit codes that are Cordon's own. Any other is the command's, with 128+N
// for signal N.
const (
	ExitTimeout       = wire.StatusTimeout
	ExitFailed        = wire.StatusFailed
	ExitNotExecutable = wire.StatusNotExecutable
	ExitNotFound      = wire.StatusNotFound
)

// ExitError is a command that ran and did not succeed.
type ExitError struct {
	Code int
	// Limit is the flag of a limit that the command hit, such as "--memory".
	Limit string
}

func (e *ExitError) Error() string {
	message := "exit status " + strconv.Itoa(e.Code)
	if e.Limit != "" {
		message += ", after hitting the " + e.Limit + " limit"
	}
	return message
}

// ExecError is a command that was not found in the sandbox, or cannot be executed.
type ExecError struct {
	// Code is ExitNotFound or ExitNotExecutable.
	Code    int
	Message string
}

func (e *ExecError) Error() string { return e.Message }

// ExitCode returns the status that the cordon command gives for an error from
// [Cmd.Run]: 0 for nil, and ExitFailed where Cordon itself failed or refused.
func ExitCode(err error) int {
	if exit, found := errors.AsType[*ExitError](err); found {
		return exit.Code
	}
	if exec, found := errors.AsType[*ExecError](err); found {
		return exec.Code
	}
	if err != nil {
		return ExitFailed
	}
	return 0
}
