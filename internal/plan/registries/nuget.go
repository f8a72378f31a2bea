package registries

import (
	"cmp"
	"encoding/xml"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
)

// nugetSection is a list of <add>, <remove> and <clear>, whose order matters.
type nugetSection struct {
	Items []struct {
		XMLName xml.Name
		Key     string `xml:"key,attr"`
		Value   string `xml:"value,attr"`
	} `xml:",any"`
}

type nugetFile struct {
	Sources  nugetSection `xml:"packageSources"`
	Disabled nugetSection `xml:"disabledPackageSources"`
}

func (section nugetSection) applyTo(s settings) {
	for _, item := range section.Items {
		switch key := strings.ToLower(item.Key); strings.ToLower(item.XMLName.Local) {
		case "add":
			s[key] = strings.TrimSpace(item.Value)
		case "remove":
			delete(s, key)
		case "clear":
			clear(s)
		}
	}
}

func (m machine) nuget() ([]string, error) {
	user := filepath.Join(m.home, ".nuget", "NuGet", "NuGet.Config")
	known, disabled := settings{}, settings{}
	for _, path := range m.nugetFiles(user) {
		text := m.read(path)
		if path == user && text == "" {
			known["nuget.org"] = "https://api.nuget.org/v3/index.json" // dotnet makes the file with this in it.
		}
		file, err := decodeXML[nugetFile](path, text)
		if err != nil {
			return nil, err
		}
		file.Sources.applyTo(known)
		file.Disabled.applyTo(disabled)
	}
	var sources []string
	for key, source := range known {
		if !strings.EqualFold(disabled[key], "true") {
			sources = append(sources, m.expandPercents(source))
		}
	}
	return sources, nil
}

// nugetFiles returns the configuration files of the .NET CLI, weakest first.
func (m machine) nugetFiles(user string) (files []string) {
	system := "/etc/opt"
	if runtime.GOOS == "darwin" {
		system = "/Library/Application Support"
	}
	system = cmp.Or(m.getenv("NUGET_COMMON_APPLICATION_DATA"), system)
	for _, dir := range []string{
		filepath.Join(system, "NuGet", "Config"), filepath.Join(m.home, ".nuget", "config"),
		filepath.Join(filepath.Dir(user), "config"),
	} {
		entries, _ := os.ReadDir(dir)
		for _, entry := range entries {
			if strings.EqualFold(filepath.Ext(entry.Name()), ".config") {
				files = append(files, filepath.Join(dir, entry.Name()))
			}
		}
	}
	files = append(files, user)
	for _, dir := range slices.Backward(m.projectFolders()) {
		for _, name := range []string{"NuGet.Config", "NuGet.config", "nuget.config"} {
			files = append(files, filepath.Join(dir, name))
		}
	}
	return files
}

// expandPercents replaces %NAME% where that variable is set.
func (m machine) expandPercents(text string) string {
	parts := strings.Split(text, "%")
	var out strings.Builder
	out.WriteString(parts[0])
	for i := 1; i < len(parts); i++ {
		if value := m.getenv(parts[i]); value != "" && i+1 < len(parts) {
			i++
			out.WriteString(value + parts[i])
		} else {
			out.WriteString("%" + parts[i])
		}
	}
	return out.String()
}
