//go:build unix

package compose

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/cordon-sandbox/cordon/internal/base/paths"
)

// addWindowsSecrets hides the Windows profile under WSL, which is a second home with logins of its own.
func (c *composer) addWindowsSecrets() {
	for _, profile := range c.windowsProfiles() {
		if !paths.Within(c.Policy.Workspace, profile) && !paths.Within(c.Policy.Home, profile) {
			c.conceal(profile)
			continue
		}
		mayHave := c.mayHave(profile)
		for name := range strings.FieldsSeq(homeSecrets + " AppData .config _netrc") {
			if path := filepath.Join(profile, name); mayHave(name) && !paths.Within(c.Policy.Workspace, path) {
				c.addSecret(path)
			}
		}
	}
}

// windowsProfiles goes by PATH, to which WSL adds that of Windows, or else by the usual place.
func (c *composer) windowsProfiles() []string {
	var profiles []string
	for _, folder := range filepath.SplitList(c.host.Env.Get("PATH")) {
		if profile, _, found := strings.Cut(folder, "/AppData/"); found && filepath.IsAbs(profile) {
			profiles = append(profiles, c.links.Real(profile))
		}
	}
	if len(profiles) == 0 {
		const users = "/mnt/c/Users"
		entries, _ := os.ReadDir(users)
		for _, entry := range entries {
			if entry.IsDir() && entry.Name() != "Public" {
				profiles = append(profiles, paths.Child(users, entry.Name()))
			}
		}
	}
	slices.Sort(profiles)
	return slices.Compact(profiles)
}
