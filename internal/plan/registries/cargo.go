package registries

import (
	"cmp"
	"errors"
	"path/filepath"
	"slices"
	"strings"

	"github.com/cordon-sandbox/cordon/internal/base/hint"
)

const cratesIO = "crates-io"

// cargoSource is a [source] or a [registries] table.
type cargoSource struct {
	ReplaceWith string `toml:"replace-with"`
	Registry    string `toml:"registry"`
	Index       string `toml:"index"`
	Git         string `toml:"git"`
}

type cargoFile struct{ Source, Registries map[string]cargoSource }

func (m machine) cargo() ([]string, error) {
	tables, err := m.cargoTables()
	if err != nil {
		return nil, err
	}
	var sources []string
	for name := range tables {
		for steps := 0; tables[name].ReplaceWith != ""; steps++ {
			if steps > len(tables) {
				return nil, hint.Wrap(errors.New("cargo's sources replace one another in a circle"),
					"mend replace-with in its config.toml")
			}
			name = tables[name].ReplaceWith
		}
		variable := "CARGO_REGISTRIES_" + strings.ToUpper(strings.ReplaceAll(name, "-", "_")) + "_INDEX"
		table := tables[name]
		sources = append(sources, cmp.Or(m.getenv(variable), table.Registry, table.Index, table.Git))
	}
	return sources, nil
}

// cargoTables merges the configuration files, the nearest to the workspace last.
func (m machine) cargoTables() (map[string]cargoSource, error) {
	var dirs []string
	for _, dir := range m.projectFolders() {
		dirs = append(dirs, filepath.Join(dir, ".cargo"))
	}
	dirs = append(dirs, cmp.Or(m.getenv("CARGO_HOME"), filepath.Join(m.home, ".cargo")))

	tables := map[string]cargoSource{cratesIO: {Index: "https://index.crates.io"}}
	if name := m.getenv("CARGO_REGISTRY_DEFAULT"); name != "" && name != cratesIO {
		tables[name] = cargoSource{}
	}
	for _, dir := range slices.Backward(dirs) {
		text := cmp.Or(m.read(dir, "config"), m.read(dir, "config.toml"))
		file, err := decodeTOML[cargoFile]("cargo's configuration in "+dir, text)
		if err != nil {
			return nil, err
		}
		for _, group := range [...]map[string]cargoSource{file.Registries, file.Source} {
			for name, near := range group {
				far := tables[name]
				tables[name] = cargoSource{
					ReplaceWith: cmp.Or(near.ReplaceWith, far.ReplaceWith),
					Registry:    cmp.Or(near.Registry, far.Registry),
					Index:       cmp.Or(near.Index, far.Index),
					Git:         cmp.Or(near.Git, far.Git),
				}
			}
		}
	}
	return tables, nil
}
