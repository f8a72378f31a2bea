package cleancopy

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"
)

// BundlerFile returns where Bundler keeps the user's settings.
func BundlerFile(home string, getenv func(string) string) string {
	dir := cmp.Or(getenv("BUNDLE_USER_HOME"), filepath.Join(home, ".bundle"))
	if file := cmp.Or(getenv("BUNDLE_USER_CONFIG"), filepath.Join(dir, "config")); filepath.IsAbs(file) {
		return filepath.Clean(file)
	}
	return ""
}

// cleanBundler keeps only the mirrors, since a login's key there is just a host's name.
func cleanBundler(text string) (string, bool) {
	var out strings.Builder
	out.WriteString("---\n")
	for _, line := range splitLines(text) {
		code, _ := cutComment(line)
		if clean, keep := cleanValue(code); keep && strings.HasPrefix(code, "BUNDLE_MIRROR__") {
			out.WriteString(clean + "\n")
		}
	}
	return out.String(), true
}

// cleanNuGet keeps only the sections that say where packages come from.
func cleanNuGet(text string) (string, bool) {
	kept := []string{"packageSources", "disabledPackageSources", "packageSourceMapping"}
	var out strings.Builder
	section := ""
	for rest := text; rest != ""; {
		token, ok := nextXMLToken(rest)
		if !ok {
			break
		}
		rest = rest[len(token):]
		if token[0] != '<' || strings.ContainsAny(token[1:2], "!?") {
			continue
		}
		name := tagName(token)
		if section == "" && slices.Contains(kept, name) && !strings.HasSuffix(token, "/>") {
			section = name
		}
		if clean, keep := cleanValue(token); keep && section != "" {
			out.WriteString(clean + "\n")
		}
		if name == "/"+section {
			section = ""
		}
	}
	if section != "" {
		out.Reset()
	}
	return "<configuration>\n" + out.String() + "</configuration>\n", true
}
