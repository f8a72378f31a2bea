//go:build !linux

package share

import (
	"errors"
	"io"

	"github.com/cordon-sandbox/cordon/internal/policy"
)

var errNotLinux = errors.New("files can be served to a virtual machine only on Linux")

// Server exists only on Linux, which can open a path with no link followed.
type Server struct{}

// New fails.
func New(Config) (*Server, error) { return nil, errNotLinux }

func (*Server) Serve(io.ReadWriter) error          { return errNotLinux }
func (*Server) Resume(io.ReadWriter, []byte) error { return errNotLinux }
func (*Server) Save(io.ReadWriter) ([]byte, error) { return nil, errNotLinux }
func (*Server) Grant([]policy.Rule)                {}
func (*Server) SetReadOnlyWorkspace(bool)          {}
func (*Server) EndGrants()                         {}
func (*Server) Hold() (release func())             { return func() {} }
