package registries

import (
	"cmp"
	"path/filepath"
	"runtime"
	"strings"
)

func (m machine) pnpm() []string {
	dir := filepath.Join(m.configHome(), "pnpm")
	if runtime.GOOS == "darwin" && m.getenv("XDG_CONFIG_HOME") == "" {
		dir = filepath.Join(m.home, "Library", "Preferences", "pnpm")
	}
	dir = cmp.Or(m.getenv("PNPM_CONFIG_HOME"), dir)

	config := settings{}
	config.addLines(m.read(dir, "rc"))
	config.addLines(m.read(dir, "auth.ini"))
	sources := append(m.scopes(config),
		cmp.Or(m.getenv("pnpm_config_registry"), m.getenv("PNPM_CONFIG_REGISTRY"), m.expand(config["registry"])))
	for keys, value := range yamlValues(m.read(dir, "config.yaml")) {
		isList := len(keys) == 2 && (keys[0] == "registries" || keys[0] == "namedRegistries")
		if isList && strings.Contains(keys[1], "://") {
			sources = append(sources, m.expand(keys[1]))
		} else if isList || len(keys) == 1 && keys[0] == "registry" {
			sources = append(sources, m.expand(value))
		}
	}
	return sources
}
