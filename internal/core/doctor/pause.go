//go:build unix

package doctor

import (
	"bytes"
	"context"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/cordon-sandbox/cordon/internal/backend/container"
	"github.com/cordon-sandbox/cordon/internal/backend/engine"
	"github.com/cordon-sandbox/cordon/internal/base/state"
	"github.com/cordon-sandbox/cordon/internal/base/textfile"
	"github.com/cordon-sandbox/cordon/internal/plan/config"
)

// findPause returns the process that rootless Podman leaves to hold its user namespace, or 0.
func findPause(host state.Host) int {
	user := strconv.Itoa(os.Geteuid())
	folders := []string{host.Env.Get("XDG_RUNTIME_DIR")}
	if folders[0] == "" {
		folders = []string{
			"/run/user/" + user, host.TempDir() + "/podman-run-" + user, host.TempDir() + "/storage-run-" + user,
		}
	}
	for _, folder := range folders {
		text, _ := textfile.Read(filepath.Join(folder, "libpod/tmp/pause.pid"), 32)
		pid, _ := strconv.Atoi(strings.TrimSpace(text))
		// The file outlives the process, whose id may be another's by now.
		name, _ := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/comm")
		if pid > 1 && user != "0" && slices.Contains([]string{"catatonit\n", "podman pause\n"}, string(name)) {
			return pid
		}
	}
	return 0
}

// endPause ends a pause process that this check started, unless a container has come to rely on it.
func endPause(host state.Host, own config.Settings) {
	pid := findPause(host)
	if pid == 0 {
		return
	}
	name := container.Podman
	if own.Backend == container.Podman && own.Engine != "" {
		name = own.Engine
	}
	podman, err := engine.Find(host.Env, name, own.Workspace, "")
	if err != nil {
		return
	}
	// It has to happen after an interrupt too.
	ctx, cancel := context.WithTimeout(context.Background(), engine.Patience)
	defer cancel()
	if running, err := podman.Command(ctx, "ps", "--quiet").Output(); err == nil && len(bytes.TrimSpace(running)) == 0 {
		_ = syscall.Kill(pid, syscall.SIGKILL)
	}
}
