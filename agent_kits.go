//go:build unix

package cordon

import (
	"maps"
	"slices"

	"github.com/cordon-sandbox/cordon/internal/base/state"
	"github.com/cordon-sandbox/cordon/internal/core/agent/kit"
)

// KitInfo describes a kit, which says how to run one agent.
type KitInfo struct {
	Name        string `json:"name"`
	Description string `json:"description"`
	Program     string `json:"program"`
	// Keys are the variables that may hold its API key.
	Keys []string `json:"keys"`
	// Source is "built in", or the user's file.
	Source string `json:"source"`
	// Problem is set for a kit that cannot be used.
	Problem string `json:"problem,omitempty"`
}

// Kits lists the built-in kits and the user's own.
func Kits() ([]KitInfo, error) {
	host, err := state.Current()
	if err != nil {
		return nil, err
	}
	sources, err := kit.Sources(host)
	var infos []KitInfo
	for _, name := range slices.Sorted(maps.Keys(sources)) {
		if k, err := kit.Load(host, name); err != nil {
			infos = append(infos, KitInfo{Name: name, Keys: []string{}, Source: sources[name], Problem: err.Error()})
		} else {
			infos = append(infos, kitInfo(k))
		}
	}
	return infos, err
}

func loadKit(name string) (*kit.Kit, error) {
	host, err := state.Current()
	if err != nil {
		return nil, err
	}
	return kit.Load(host, name)
}

func kitInfo(k *kit.Kit) KitInfo {
	info := KitInfo{Name: k.Name, Description: k.Description, Program: k.Program, Keys: []string{}, Source: k.Source}
	if k.Key != nil {
		info.Keys = k.Key.Variables
	}
	return info
}
