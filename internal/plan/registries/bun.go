package registries

import "path/filepath"

// bunRegistry is written as a URL, or as a table with one.
type bunRegistry struct{ URL string }

// UnmarshalText implements encoding.TextUnmarshaler.
func (r *bunRegistry) UnmarshalText(text []byte) error {
	r.URL = string(text)
	return nil
}

type bunFile struct {
	Install struct {
		Registry bunRegistry
		Scopes   map[string]bunRegistry
	}
}

func (m machine) bun() ([]string, error) {
	sources := []string{m.getenv("BUN_CONFIG_REGISTRY")}
	for _, dir := range []string{m.home, m.configHome()} {
		path := filepath.Join(dir, ".bunfig.toml")
		file, err := decodeTOML[bunFile](path, m.read(path))
		if err != nil {
			return nil, err
		}
		sources = append(sources, m.expand(file.Install.Registry.URL))
		for _, scope := range file.Install.Scopes {
			sources = append(sources, m.expand(scope.URL))
		}
	}
	return sources, nil
}
