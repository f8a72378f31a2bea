package registries

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"
)

// uvIndexes are the settings that both the top of uv.toml and its [pip] table have.
type uvIndexes struct {
	Index     []struct{ URL string }
	IndexURL  string   `toml:"index-url"`
	Extra     []string `toml:"extra-index-url"`
	FindLinks []string `toml:"find-links"`
}

type uvFile struct {
	uvIndexes
	Pip uvIndexes
}

func (m machine) uv() ([]string, error) {
	sources := strings.Split(m.getenv("UV_FIND_LINKS"), ",")
	for _, variable := range []string{"UV_DEFAULT_INDEX", "UV_INDEX", "UV_INDEX_URL", "UV_EXTRA_INDEX_URL"} {
		for index := range strings.FieldsSeq(m.getenv(variable)) {
			if name, url, named := strings.Cut(index, "="); named && !strings.Contains(name, ":") {
				index = url
			}
			sources = append(sources, index)
		}
	}
	for _, path := range m.uvFiles() {
		file, err := decodeTOML[uvFile](path, m.read(path))
		if err != nil {
			return nil, err
		}
		for _, table := range []uvIndexes{file.uvIndexes, file.Pip} {
			sources = slices.Concat(sources, []string{table.IndexURL}, table.Extra, table.FindLinks)
			for _, index := range table.Index {
				sources = append(sources, index.URL)
			}
		}
	}
	return sources, nil
}

func (m machine) uvFiles() []string {
	if named := m.getenv("UV_CONFIG_FILE"); named != "" {
		return []string{named}
	}
	if slices.Contains([]string{"1", "true", "yes", "on"}, strings.ToLower(m.getenv("UV_NO_CONFIG"))) {
		return nil
	}
	user := filepath.Join(m.configHome(), "uv", "uv.toml")
	// Only the first of the system's files counts.
	for _, dir := range append(filepath.SplitList(cmp.Or(m.getenv("XDG_CONFIG_DIRS"), "/etc/xdg")), "/etc") {
		if system := filepath.Join(dir, "uv", "uv.toml"); m.read(system) != "" {
			return []string{user, system}
		}
	}
	return []string{user}
}
