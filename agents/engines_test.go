//go:build unix

package agents

import (
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/cordon-sandbox/cordon/internal/testbed"
)

// geminiImage holds Node.js and the host's Gemini CLI.
func geminiImage(t *testing.T) testbed.Image {
	testbed.Need(t, testbed.GeminiCLI)
	program, err := exec.LookPath("gemini")
	testbed.Check(t, err)
	program, err = filepath.EvalSymlinks(program)
	testbed.Check(t, err)
	return testbed.RootFS(t, testbed.Extras{
		Programs: []string{"node"}, Folders: []string{filepath.Dir(filepath.Dir(program))}, Links: map[string]string{"/usr/bin/gemini": program},
	})
}

func TestGeminiSandboxChoosesAnEngine(t *testing.T) {
	testbed.On(t, []string{"docker", "runsc"}, func(t *testing.T, target testbed.Target) {
		f := target.New(t)
		// Only Gemini's own variables say which engine and image.
		wantConfined(t, f, testbed.Gemini, "CORDON_BACKEND=", "CORDON_IMAGE=",
			"GEMINI_SANDBOX="+target.Backend.Name, "GEMINI_SANDBOX_IMAGE="+f.Import(geminiImage(t)))
		f.Host(`grep -q '"backend":"` + target.Backend.Name + `"' ~/.local/state/cordon/audit/*.jsonl`)
	})
}

func TestGeminiWorksInAVirtualMachine(t *testing.T) {
	testbed.Slow(t)
	testbed.On(t, []string{"microvm"}, func(t *testing.T, target testbed.Target) {
		f := target.New(t)
		wantConfined(t, f, testbed.Gemini)
		f.Host(`grep -q '"backend":"microvm"' ~/.local/state/cordon/audit/*.jsonl`)
	})
}
