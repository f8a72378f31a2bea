package registries

import (
	"cmp"
	"os"
	"path/filepath"
	"strings"
)

func (m machine) npm() []string {
	variable := func(key string) string {
		return cmp.Or(m.getenv("npm_config_"+key), m.getenv("NPM_CONFIG_"+strings.ToUpper(key)))
	}
	user := m.read(cmp.Or(variable("userconfig"), filepath.Join(m.home, ".npmrc")))
	own := settings{}
	own.addLines(user)

	config := settings{}
	if file := cmp.Or(variable("globalconfig"), own["globalconfig"]); file != "" {
		config.addLines(m.read(file))
	} else if prefix := cmp.Or(variable("prefix"), own["prefix"], m.installPrefix("node")); prefix == "/usr" {
		config.addLines(m.read("/etc/npmrc")) // Where distributions move it.
		config.addLines(m.read(prefix, "etc", "npmrc"))
	} else {
		config.addLines(m.read(prefix, "etc", "npmrc"))
	}
	config.addLines(user)
	config.addLines(m.readProject(".npmrc"))

	registry := cmp.Or(variable("registry"), m.expand(config["registry"]), "https://registry.npmjs.org")
	return append(m.scopes(config), registry)
}

func (m machine) scopes(config settings) (sources []string) {
	for key, value := range config {
		if isScopeKey(key) {
			sources = append(sources, m.expand(value))
		}
	}
	return sources
}

func isScopeKey(key string) bool {
	return strings.HasPrefix(key, "@") && strings.HasSuffix(key, ":registry")
}

// expand replaces $NAME, ${NAME}, ${NAME?}, ${NAME-fallback} and ${NAME:-fallback}.
func (m machine) expand(value string) string {
	return os.Expand(value, func(name string) string {
		name, fallback, _ := strings.Cut(name, "-")
		return cmp.Or(m.getenv(strings.TrimRight(name, "?:")), fallback)
	})
}
