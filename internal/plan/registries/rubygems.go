package registries

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"

	"github.com/cordon-sandbox/cordon/internal/plan/cleancopy"
)

// rubygems returns gem's sources and Bundler's mirrors. Bundler ignores the former and gem the latter, so only both
// together replace the default.
func (m machine) rubygems() []string {
	sources, mirrors := m.gemSources(), settings{}
	for keys, value := range yamlValues(m.read(cleancopy.BundlerFile(m.home, m.getenv))) {
		of, isMirror := strings.CutPrefix(keys[0], "BUNDLE_MIRROR__")
		if isMirror && len(keys) == 1 && strings.Contains(value, "://") {
			mirrors[strings.TrimSuffix(of, "/")] = value
		}
	}
	mirrored := mirrors["HTTPS://RUBYGEMS__ORG"] != ""
	for _, of := range []string{"ALL", "RUBYGEMS__ORG"} {
		mirrors[of] = cmp.Or(m.getenv("BUNDLE_MIRROR__"+of), mirrors[of])
		mirrored = mirrored || mirrors[of] != ""
	}
	if len(sources) == 0 || !mirrored {
		sources = append(sources, "https://rubygems.org")
	}
	for _, mirror := range mirrors {
		sources = append(sources, mirror)
	}
	return sources
}

// gemSources returns the list in the strongest gemrc that has one.
func (m machine) gemSources() (sources []string) {
	files := []string{"/etc/gemrc", filepath.Join(m.configHome(), "gem", "gemrc"), filepath.Join(m.home, ".gemrc")}
	for _, file := range slices.Backward(append(files, filepath.SplitList(m.getenv("GEMRC"))...)) {
		for keys, value := range yamlValues(m.read(file)) {
			if len(keys) != 1 || strings.TrimPrefix(keys[0], ":") != "sources" {
				continue
			}
			isComma := func(r rune) bool { return r == ',' }
			for source := range strings.FieldsFuncSeq(strings.Trim(value, "[]"), isComma) {
				sources = append(sources, unquote(source))
			}
		}
		if len(sources) > 0 {
			break
		}
	}
	return sources
}
