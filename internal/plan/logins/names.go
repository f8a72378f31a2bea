//go:build unix

package logins

import (
	"io/fs"
	"slices"
	"strings"
)

var (
	// codeEndings are those of source files, documents and other things that are no login, whatever their name.
	codeEndings = []string{
		".go", ".js", ".mjs", ".cjs", ".ts", ".py", ".pyc", ".rb", ".rs", ".c", ".h", ".java", ".jar", ".so", ".pl",
		".php", ".lua", ".vim", ".el", ".sh", ".bash", ".zsh", ".fish", ".ps1", ".md", ".rst", ".html", ".css",
		".png", ".jpg", ".svg", ".ttf", ".otf", ".desktop", ".lock", ".pid", ".log", ".pub", ".crt", ".cer",
		".example", ".sample",
	}
	installMarks = []string{"bin", "shims", "versions", "toolchains", "installs", "node-versions", ".git"}
	manifests    = []string{
		"pyvenv.cfg", "pyproject.toml", "setup.py", "package.json", "go.mod", "Cargo.toml", "Gemfile", "pom.xml",
		"build.gradle", "build.gradle.kts", "composer.json", "mix.exs", "CMakeLists.txt", "Makefile",
	}
	bulkFolders = []string{
		".cache", "cache", "caches", "_cacache", "node_modules", "site-packages", ".git", "bin", "lib", "libexec",
		"include", "src", "pkg", "registry", "repository", "store", "versions", "toolchains", "installs",
		"node-versions", "extensions", "plugins", ".trash", "trash", "fonts", "icons",
	}
	// plainTools are common, and keep no login or only one that is listed. To pass them by halves the cost of a start.
	plainTools = []string{
		".cargo", ".rustup", ".npm", ".nvm", ".volta", ".yarn", ".node-gyp", ".pyenv", ".rbenv", ".rvm", ".gem",
		".asdf", ".sdkman", ".gradle", ".m2", ".java", ".oh-my-zsh", ".fzf", ".vim", ".vscode", "git", "go", "pip",
		"uv", "nvim", "fish", "tmux", "htop", "systemd", "autostart", "applications", "dconf", "ibus", "gtk-3.0",
		"gtk-4.0", "gvfs-metadata", "mime",
	}
	settingsFolders = []string{
		"config", "configs", "conf", "settings", "data", "state", "agent", "cli", "user", "default", "profiles",
		"accounts", "keys",
	}
	loginFolders = []string{"auth", "oauth", "credentials", "creds", "secret", "secrets", "tokens"}
)

func isInstallMark(e fs.DirEntry) bool { return slices.Contains(installMarks, e.Name()) }

func marksCode(e fs.DirEntry) bool { return isInstallMark(e) || slices.Contains(manifests, e.Name()) }

// isBulk is true of the folders of packages and caches.
func isBulk(name string) bool { return slices.Contains(bulkFolders, strings.ToLower(name)) }

func isSettingsFolder(name string) bool {
	return slices.Contains(settingsFolders, strings.ToLower(name)) || isLoginFolder(name)
}

func isLoginFolder(name string) bool {
	return slices.Contains(loginFolders, strings.ToLower(strings.TrimPrefix(name, ".")))
}

// isStartupFile is true of what a shell or git cannot do without, even if it holds a token.
func isStartupFile(name string) bool {
	return slices.ContainsFunc([]string{
		".bash", ".zsh", ".zprofile", ".zlog", ".zcomp", ".profile", ".git",
	}, func(start string) bool {
		return strings.HasPrefix(name, start)
	}) || strings.Contains(name, "gitconfig")
}
