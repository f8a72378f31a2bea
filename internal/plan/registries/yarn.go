package registries

import (
	"cmp"
	"strings"
)

// yarn returns what both Yarn 1 and its successors are set to use.
func (m machine) yarn() []string {
	sources := []string{m.getenv("YARN_REGISTRY"), m.getenv("YARN_NPM_REGISTRY_SERVER")}
	for _, dir := range append(m.projectFolders(), m.home) {
		for line := range strings.Lines(m.read(dir, ".yarnrc")) {
			words := strings.Fields(uncomment(line))
			if len(words) != 2 {
				continue
			}
			key := unquote(strings.TrimSuffix(words[0], ":"))
			if key == "registry" || key == "--registry" || key == "--install.registry" || isScopeKey(key) {
				sources = append(sources, m.expand(unquote(words[1])))
			}
		}
		for keys, value := range yamlValues(m.read(dir, cmp.Or(m.getenv("YARN_RC_FILENAME"), ".yarnrc.yml"))) {
			inScope := len(keys) == 3 && keys[0] == "npmScopes"
			if keys[len(keys)-1] == "npmRegistryServer" && (len(keys) == 1 || inScope) {
				sources = append(sources, m.expand(value))
			}
		}
	}
	return sources
}
