//go:build unix

package cordon

import (
	"path/filepath"

	"github.com/cordon-sandbox/cordon/internal/policy"
)

// Access says what a sandbox's own commands may do with a file.
type Access struct{ Read, Write bool }

// Access returns a judge of paths relative to the workspace. It is for work
// that the host does on a sandbox's behalf, which no wall confines.
func (s *Sandbox) Access() (judge func(path string) Access, err error) {
	err = s.managed(func() error {
		r, err := s.request()
		if err != nil {
			return err
		}
		composed, err := r.compose(r.tiers[0])
		if err != nil {
			return err
		}
		p, repositories := composed.Policy, composed.Repositories()
		judge = func(path string) Access {
			target := policy.Target{Path: filepath.Join(p.Workspace, path), Kind: policy.File}
			return Access{p.MayRead(target).Allowed(), p.MayWrite(target, repositories).Allowed()}
		}
		return nil
	})
	return judge, err
}
