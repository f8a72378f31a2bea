//go:build linux

package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// project is a TypeScript web server with its usual tools.
const project = `{"name": "bench", "private": true,
 "dependencies": {"express": "4.21.2"},
 "devDependencies": {"@types/express": "4.17.21", "eslint": "8.57.1", "jest": "29.7.0", "typescript": "5.6.3"}}`

// npmCI installs that project from a warm cache. Filling the cache takes the user's own registry.
func npmCI(r *rig) error {
	if err := os.WriteFile(filepath.Join(r.workspace, "package.json"), []byte(project), 0o644); err != nil {
		return err
	}
	fill := exec.Command("sh", "-ec", fmt.Sprintf(
		`npm install --ignore-scripts --no-audit --omit-lockfile-registry-resolved=false --cache "$0/.npm" >&2
		rm -r node_modules; chown -R %d:%d . "$0"; npm config get registry`, r.user.UID, r.user.GID), r.home)
	var complaint strings.Builder
	fill.Dir, fill.Stderr = r.workspace, &complaint
	registry, err := fill.Output()
	if err != nil {
		return fmt.Errorf("filling npm's cache: %w\n%s", err, &complaint)
	}
	r.env = append(r.env, "npm_config_registry="+strings.TrimSpace(string(registry)),
		"npm_config_update_notifier=false")
	return r.shell("from a warm cache", "npm ci --offline --ignore-scripts --no-audit --no-fund", 7, 1.15)
}
