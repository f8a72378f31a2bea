//go:build unix

package stage

import (
	"context"
	"errors"
	"strings"
	"testing"
)

func TestAWaitForTheStageEndsWithItsContext(t *testing.T) {
	s := staged(t, "echo a >a")
	held, err := s.lock(t.Context())
	must(t, err)
	defer held.Close()
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if err := s.Discard(ctx); !errors.Is(err, context.Canceled) || !strings.Contains(err.Error(), s.Workspace) {
		t.Errorf("got %v", err)
	}
	wantTree(t, s.Tree(), snap(t, s.Workspace))
}
