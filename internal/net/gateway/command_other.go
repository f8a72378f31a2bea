//go:build !unix

package gateway

import (
	"context"
	"errors"
	"io"

	"github.com/cordon-sandbox/cordon/internal/base/hint"
)

// StartProxyCommand needs /bin/sh and process groups, which this system lacks.
func StartProxyCommand(
	context.Context, string, uint16, []string, io.Writer,
) (exited <-chan error, stop func(), err error) {
	return nil, nil, hint.Wrap(errors.New("a proxy command cannot run on this system"),
		"start the proxy yourself and set HTTPS_PROXY")
}
