package registries

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/cordon-sandbox/cordon/internal/policy/hosts"
)

type table map[string]string

// find lays out files, and reads $ROOT in a variable as the folder they are in.
func find(t *testing.T, name string, files, env table, trusted bool) (string, error) {
	t.Helper()
	root := t.TempDir()
	for path, text := range files {
		path = filepath.Join(root, path)
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	rules, err := Hosts(name, filepath.Join(root, "home"), filepath.Join(root, "project"), trusted,
		func(key string) string { return strings.ReplaceAll(env[key], "$ROOT", root) })
	return strings.Join(rules, " "), err
}

func TestHosts(t *testing.T) {
	project := table{"home/.npmrc": "registry=https://user.test", "project/.npmrc": "registry=https://project.test"}
	for _, c := range []struct {
		about, name string
		files, env  table
		trusted     bool
		want        string
	}{
		{about: "defaults", name: "npm", want: "registry.npmjs.org registry.yarnpkg.com"},
		{about: "defaults", name: "go", want: "proxy.golang.org sum.golang.org"},
		{about: "defaults", name: "cargo", want: "index.crates.io static.crates.io"},
		{about: "defaults", name: "pip", env: table{"PIP_CONFIG_FILE": os.DevNull}, want: "files.pythonhosted.org pypi.org"},
		{about: "scopes in a Windows file", name: "npm", env: table{"H": "b.test"}, want: "a.test:8443 b.test",
			files: table{"home/.npmrc": "\ufeffRegistry = \"https://u:p@A.test:8443/\" ; ours\r\n#registry=https://no.test\r\n@x:registry=https://${H}/\r\n"}},
		{about: "global file", name: "npm", env: table{"PATH": "$ROOT/n/bin"}, want: "a.test",
			files: table{"n/bin/node": "", "n/etc/npmrc": "registry=https://a.test"}},
		{about: "variable wins", name: "npm", files: project, env: table{"NPM_CONFIG_REGISTRY": "http://localhost"}, want: "localhost:80"},
		{about: "untrusted project", name: "npm", files: project, want: "user.test"},
		{about: "trusted project", name: "npm", files: project, trusted: true, want: "project.test"},
		{about: "variable into an untrusted project", name: "go", want: "a.test sum.golang.org", files: table{"project/env": "GOSUMDB=no.test"},
			env: table{"GOENV": "$ROOT/project/env", "GOPROXY": "a.test"}},
		{about: "layers", name: "go", env: table{"GOENV": "$ROOT/env", "GOROOT": "$ROOT/go"}, want: "a.test b.test sum.test",
			files: table{"env": "GOPROXY=a.test|file:///x,https://b.test/p,direct,no.test\r\n", "go/go.env": "GOPROXY=no.test\nGOSUMDB=name+key https://sum.test"}},
		{about: "continued lines", name: "pip", env: table{"PIP_CONFIG_FILE": "$ROOT/pip.conf"}, trusted: true, want: "a.test b.test c.test d.test",
			files: table{"project/requirements.txt": "x==1\n--extra-index-url=https://d.test\n",
				"pip.conf": "[Global]\r\nindex-url=https://no.test\r\n[install]\r\nIndex_URL: https://a.test\r\nextra-index-url =\r\n  https://b.test\r\n  # https://no.test\r\n  https://c.test\r\n"}},
		{about: "replacement", name: "cargo", want: "a.test b.test:22", files: table{
			"project/.cargo/config.toml": "[source.m]\nregistry='https://no.test'",
			"home/.cargo/config.toml":    "\ufeff[source.crates-io]\r\nreplace-with='m'\r\n[source.m]\nregistry='sparse+https://a.test/'\n[registries.r]\nindex='ssh://git@b.test/i'"}},
	} {
		if got, err := find(t, c.name, c.files, c.env, c.trusted); err != nil || got != c.want {
			t.Errorf("%s, %s: got %q, %v; want %q", c.name, c.about, got, err, c.want)
		}
	}
}

func TestBadConfiguration(t *testing.T) {
	for _, c := range []struct{ name, file, text, want string }{
		{"gem", "x", "", "npm, go, pip, cargo"},
		{"npm", "home/.npmrc", "registry=https://u:hunter2@*.test", "malformed"},
		{"npm", "home/.npmrc", "registry=https://u:hunter2/x@a.test", "malformed"},
		{"cargo", "home/.cargo/config", "token = hunter2", "malformed"},
		{"cargo", "home/.cargo/config", "[source.crates-io]\nreplace-with='crates-io'", "circle"},
	} {
		_, err := find(t, c.name, table{c.file: c.text}, nil, false)
		if err == nil || !strings.Contains(err.Error(), c.want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%q gave %v", c.text, err)
		}
	}
}

func FuzzSettingsGiveSingleHosts(f *testing.F) {
	f.Add("[a]\nb = https://u:p@c.test:1/ # d\n  ssh://[::1]\n-i=http://e")
	f.Fuzz(func(t *testing.T, text string) {
		config := settings{"requirements": requirementSources(text)}
		config.addLines(text)
		config.addSections(text)
		for _, value := range config {
			if rule, _ := ruleFor(value); rule != "" {
				if _, err := hosts.ParseRule(rule); err != nil || strings.ContainsAny(rule, "*/@") {
					t.Errorf("%q gave the rule %q, %v", value, rule, err)
				}
			}
		}
	})
}
