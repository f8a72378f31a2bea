package registries

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
)

type mavenRepository struct {
	ID  string `xml:"id"`
	URL string `xml:"url"`
}

type mavenMirror struct {
	mavenRepository
	Of      string `xml:"mirrorOf"`
	Blocked string `xml:"blocked"`
}

type mavenSettings struct {
	Mirrors  []mavenMirror `xml:"mirrors>mirror"`
	Active   []string      `xml:"activeProfiles>activeProfile"`
	Profiles []struct {
		ID           string            `xml:"id"`
		Activation   *struct{}         `xml:"activation"`
		Repositories []mavenRepository `xml:"repositories>repository"`
		Plugins      []mavenRepository `xml:"pluginRepositories>pluginRepository"`
	} `xml:"profiles>profile"`
}

func (m machine) maven() ([]string, error) {
	all, err := m.mavenSettings()
	if err != nil {
		return nil, err
	}
	repositories := []mavenRepository{{"central", "https://repo.maven.apache.org/maven2"}}
	for _, profile := range all.Profiles {
		if profile.Activation != nil || slices.ContainsFunc(all.Active, sameID(profile.ID)) {
			repositories = slices.Concat(repositories, profile.Repositories, profile.Plugins)
		}
	}
	var sources []string
	for _, repository := range repositories {
		if !slices.ContainsFunc(all.Mirrors, repository.isServedBy) {
			sources = append(sources, m.mavenURL(repository.URL))
		}
	}
	// A mirror may also stand in for a repository that only a project names.
	for _, mirror := range all.Mirrors {
		if !strings.EqualFold(strings.TrimSpace(mirror.Blocked), "true") {
			sources = append(sources, m.mavenURL(mirror.URL))
		}
	}
	return sources, nil
}

// mavenSettings joins the user's settings and the installation's.
func (m machine) mavenSettings() (all mavenSettings, err error) {
	prefix := m.installPrefix("mvn")
	for _, path := range []string{
		filepath.Join(m.home, ".m2", "settings.xml"), filepath.Join(prefix, "conf", "settings.xml"),
		filepath.Join(prefix, "libexec", "conf", "settings.xml"), // Homebrew's
	} {
		file, err := decodeXML[mavenSettings](path, m.read(path))
		if err != nil {
			return all, err
		}
		all.Mirrors = append(all.Mirrors, file.Mirrors...)
		all.Active = append(all.Active, file.Active...)
		all.Profiles = append(all.Profiles, file.Profiles...)
	}
	return all, nil
}

func sameID(id string) func(string) bool {
	return func(other string) bool { return strings.TrimSpace(other) == strings.TrimSpace(id) }
}

func (r mavenRepository) isServedBy(mirror mavenMirror) bool {
	const maxPatterns = 100
	id, url, served := strings.TrimSpace(r.ID), strings.TrimSpace(r.URL), false
	external := !strings.Contains(url, "://localhost") && !strings.Contains(url, "://127.0.0.1")
	for _, pattern := range strings.SplitN(mirror.Of, ",", maxPatterns) {
		switch strings.TrimSpace(pattern) {
		case "!" + id:
			return false
		case id, "*":
			served = true
		case "external:*":
			served = served || external
		case "external:http:*":
			served = served || external && strings.HasPrefix(url, "http:")
		}
	}
	return served
}

// mavenURL replaces ${env.NAME}. It returns "" if the host depends on a property, which a project can set.
func (m machine) mavenURL(text string) string {
	url := os.Expand(strings.TrimSpace(text), func(name string) string {
		if variable, ok := strings.CutPrefix(name, "env."); ok && m.getenv(variable) != "" {
			return m.getenv(variable)
		}
		return "$"
	})
	_, rest, _ := strings.Cut(url, "://")
	if host, _, _ := strings.Cut(rest, "/"); strings.Contains(host[strings.LastIndexByte(host, '@')+1:], "$") {
		return ""
	}
	return url
}
