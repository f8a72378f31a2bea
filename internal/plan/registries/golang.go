package registries

import (
	"cmp"
	"strings"

	"github.com/cordon-sandbox/cordon/internal/plan/cleancopy"
)

func (m machine) golang() []string {
	user, toolchain := settings{}, settings{}
	user.addLines(m.read(cleancopy.GoEnvFile(m.home, m.getenv)))
	toolchain.addLines(m.read(cmp.Or(m.getenv("GOROOT"), user["goroot"], m.installPrefix("go")), "go.env"))
	setting := func(name, fallback string) string {
		key := strings.ToLower(name)
		return cmp.Or(strings.TrimSpace(m.getenv(name)), user[key], toolchain[key], fallback)
	}

	var sources []string
	separates := func(r rune) bool { return r == ',' || r == '|' }
	for proxy := range strings.FieldsFuncSeq(setting("GOPROXY", "https://proxy.golang.org"), separates) {
		proxy = strings.TrimSpace(proxy)
		if strings.EqualFold(proxy, "off") || strings.EqualFold(proxy, "direct") {
			break // go never looks past either.
		}
		sources = append(sources, withScheme(proxy))
	}
	// GOSUMDB is NAME[+KEY] [URL].
	if fields := strings.Fields(setting("GOSUMDB", "sum.golang.org")); len(fields) > 1 {
		sources = append(sources, withScheme(fields[1]))
	} else if len(fields) == 1 && !strings.EqualFold(fields[0], "off") {
		name, _, _ := strings.Cut(fields[0], "+")
		sources = append(sources, withScheme(name))
	}
	return sources
}

func withScheme(source string) string {
	if source == "" || source[0] == '/' || strings.Contains(source, ":/") {
		return source
	}
	return "https://" + source
}
