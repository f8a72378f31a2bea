package cache

import (
	"cmp"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"github.com/cordon-sandbox/cordon/internal/plan/cleancopy"
)

// defaultGoProxy is Go's documented default, for when no go.env can be found.
const defaultGoProxy = "https://proxy.golang.org,direct"

// goSettings looks a name up as go does: in the environment, then in its env file.
func (s Set) goSettings() func(string) string {
	saved := readSettings(cleancopy.GoEnvFile(s.Home, s.Getenv))
	return func(name string) string { return cmp.Or(s.Getenv(name), saved[name]) }
}

// goDownloads returns the part of the host's module cache that is laid out as a proxy.
func goDownloads(setting func(string) string, home string) string {
	gopath, _, _ := strings.Cut(setting("GOPATH"), string(filepath.ListSeparator))
	gopath = cmp.Or(gopath, filepath.Join(home, "go"))
	return filepath.Join(cmp.Or(setting("GOMODCACHE"), filepath.Join(gopath, "pkg", "mod")), "cache", "download")
}

// goProxy returns GOPROXY for inside, or "" if the host has no modules to offer.
func (s Set) goProxy() string {
	setting := s.goSettings()
	downloads := goDownloads(setting, s.Home)
	if !isDir(downloads) {
		return ""
	}
	upstream := setting("GOPROXY")
	if upstream == "" {
		upstream = cmp.Or(s.toolchainProxy(setting("GOROOT")), defaultGoProxy)
	}
	local := url.URL{Scheme: "file", Path: filepath.ToSlash(downloads)}
	return strings.ReplaceAll(local.String(), ",", "%2C") + "," + cleancopy.StripURLCredentials(upstream)
}

// toolchainProxy reads the default from go.env, which some distributions change.
func (s Set) toolchainProxy(goroot string) string {
	if goroot == "" {
		goroot = s.gorootOnPath()
	}
	if goroot == "" {
		return ""
	}
	return readSettings(filepath.Join(goroot, "go.env"))["GOPROXY"]
}

func (s Set) gorootOnPath() string {
	for _, dir := range filepath.SplitList(s.Getenv("PATH")) {
		program := filepath.Join(dir, "go")
		if info, err := os.Stat(program); err != nil || info.IsDir() || !filepath.IsAbs(dir) {
			continue
		}
		if program, err := filepath.EvalSymlinks(program); err == nil {
			return filepath.Dir(filepath.Dir(program))
		}
	}
	return ""
}
