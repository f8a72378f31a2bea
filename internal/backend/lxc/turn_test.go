//go:build unix

package lxc

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/cordon-sandbox/cordon/internal/base/waiting"
	"github.com/cordon-sandbox/cordon/internal/proto/backend"
)

func TestTurns(t *testing.T) {
	var box tier
	box.host.StateHome, box.container = t.TempDir(), "box"
	first, err := box.takeTurn(backend.Options{}, false)
	if err != nil {
		t.Fatal(err)
	}
	hurried := backend.Options{Context: waiting.Limited(t.Context(), time.Millisecond)}
	if _, err := box.takeTurn(hurried, false); !errors.Is(err, waiting.ErrTimeout) {
		t.Errorf("a wait with a timeout gave %v", err)
	}

	// The first turn ends only once the wait has been said.
	told := waiting.Told(t.Context(), func(string) { first.Close() })
	second, err := box.takeTurn(backend.Options{Context: told, Name: "lasting"}, true)
	if err != nil {
		t.Fatal(err)
	}
	defer second.Close()
	if _, err := box.takeTurn(backend.Options{}, false); err == nil || !strings.Contains(err.Error(), "cordon stop lasting") {
		t.Errorf("a wait for a kept sandbox gave %v", err)
	}
}
