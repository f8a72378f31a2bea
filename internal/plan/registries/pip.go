package registries

import (
	"cmp"
	"os"
	"path/filepath"
	"runtime"
	"strings"
)

func (m machine) pip() []string {
	config := settings{}
	for _, file := range m.pipFiles() {
		config.addSections(m.read(file))
	}
	setting := func(variable, key string) string {
		return cmp.Or(m.getenv(variable), config["install."+key], config["global."+key])
	}
	return strings.Fields(strings.Join([]string{
		cmp.Or(setting("PIP_INDEX_URL", "index-url"), "https://pypi.org"),
		setting("PIP_EXTRA_INDEX_URL", "extra-index-url"),
		setting("PIP_FIND_LINKS", "find-links"),
		config["download.index-url"], config["download.extra-index-url"],
		requirementSources(m.readProject("requirements.txt")),
	}, " "))
}

// pipFiles returns pip's configuration files, weakest first.
func (m machine) pipFiles() (files []string) {
	named := m.getenv("PIP_CONFIG_FILE")
	if named == os.DevNull {
		return nil
	}
	for _, dir := range filepath.SplitList(cmp.Or(m.getenv("XDG_CONFIG_DIRS"), "/etc/xdg")) {
		files = append(files, filepath.Join(dir, "pip", "pip.conf"))
	}
	files = append(files, "/etc/pip.conf")
	if runtime.GOOS == "darwin" {
		files = append(files, "/Library/Application Support/pip/pip.conf")
	}
	if m.read(named) == "" { // A named file stands in for the user's.
		files = append(files, filepath.Join(m.home, ".pip", "pip.conf"),
			filepath.Join(m.configHome(), "pip", "pip.conf"))
		if runtime.GOOS == "darwin" {
			files = append(files, filepath.Join(m.home, "Library", "Application Support", "pip", "pip.conf"))
		}
	}
	return append(files, filepath.Join(m.getenv("VIRTUAL_ENV"), "pip.conf"), named)
}

// requirementSources returns the indexes that a requirements file names.
func requirementSources(text string) string {
	var sources []string
	for line := range strings.Lines(text) {
		if words := strings.Fields(strings.Replace(uncomment(line), "=", " ", 1)); len(words) > 1 {
			switch words[0] {
			case "-i", "--index-url", "--extra-index-url", "-f", "--find-links":
				sources = append(sources, words[1])
			}
		}
	}
	return strings.Join(sources, " ")
}
