package registries

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

const npmDefaults, pipDefaults = " registry.npmjs.org registry.yarnpkg.com", " files.pythonhosted.org pypi.org"

var managers = map[string]struct {
	name, file, text string
	env              table
	want             string
}{
	"yarn 1": {"npm", ".yarnrc", "# registry https://no.test\nregistry \"https://a.test\"\n" +
		"\"@x:registry\" \"https://b.test\"\nproxy \"https://no.test\"\n", nil, "a.test b.test" + npmDefaults},
	"yarn 2": {"npm", ".yarnrc.yml", `npmRegistryServer: "${UNSET:-https://a.test}" # ours
npmScopes:
  x:
    npmPublishRegistry: https://no.test
    npmRegistryServer: 'https://b.test'
other:
  npmRegistryServer: https://no.test
`, nil, "a.test b.test" + npmDefaults},
	"pnpm's rc": {"npm", ".config/pnpm/rc", "registry=https://a.test\n@x:registry=https://b.test\n",
		nil, "a.test b.test" + npmDefaults},
	"pnpm's YAML": {"npm", ".config/pnpm/config.yaml", `registry: https://a.test
registries:
  "@x": https://b.test
  https://c.test/:
    scopes: ["@y"]
httpsProxy: https://no.test
`, nil, "a.test b.test c.test" + npmDefaults},
	"bun": {"npm", ".bunfig.toml", `[install]
registry = { url = "https://a.test", token = "x" }
[install.scopes]
x = "https://u:$PASS@b.test"
"@y" = { url = "$URL" }
`, table{"URL": "https://c.test"}, "a.test b.test c.test" + npmDefaults},
	"uv": {"pip", ".config/uv/uv.toml", `extra-index-url = ["https://a.test"]
[[index]]
url = "https://b.test/simple"
publish-url = "https://no.test"
[pip]
index-url = "https://c.test"
`, table{"UV_INDEX": "n=https://d.test https://e.test/?a=b"}, "a.test b.test c.test d.test e.test" + pipDefaults},
	"a mirror of all": {"maven", ".m2/settings.xml", `<?xml version="1.0" encoding="ISO-8859-1"?>
<settings xmlns="http://maven.apache.org/SETTINGS/1.0.0"><mirrors>
  <mirror><mirrorOf>*, !own</mirrorOf><url>
    https://${env.H}/m2</url></mirror>
  <mirror><mirrorOf>x</mirrorOf><url>http://no.test/</url><blocked>true</blocked></mirror>
  <mirror><mirrorOf>y</mirrorOf><url>https://${property}/</url></mirror>
</mirrors><profiles>
  <profile><id>on</id><repositories><repository><id>own</id><url>https://b.test</url></repository>
    <repository><id>central</id><url>http://no.test</url></repository></repositories></profile>
  <profile><id>off</id><repositories><repository><id>own</id><url>https://no.test</url></repository>
    </repositories></profile>
</profiles><activeProfiles><activeProfile>on</activeProfile></activeProfiles></settings>
`, table{"H": "a.test"}, "a.test b.test"},
	"a mirror of one": {"maven", ".m2/settings.xml",
		"<settings><mirrors><mirror><mirrorOf>x</mirrorOf><url>https://a.test</url></mirror></mirrors></settings>",
		nil, "a.test repo.maven.apache.org repo1.maven.org"},
	"nuget": {"nuget", ".nuget/NuGet/NuGet.Config", `<configuration><packageSources>
  <add key="old" value="https://no.test"/><clear/>
  <add key="a" value="https://%H%/a%20b/index.json"/><add key="Off" value="https://no.test"/>
  <add key="local" value="/srv/packages"/>
</packageSources><disabledPackageSources><add key="off" value="true"/></disabledPackageSources></configuration>
`, table{"H": "a.test"}, "a.test"},
	"gem": {"rubygems", ".gemrc", "---\n:sources:\n- https://a.test/\n- 'https://b.test'\n:proxy: https://no.test\n",
		table{"BUNDLE_MIRROR__ALL": "https://c.test"}, "a.test b.test c.test"},
	"bundler": {"rubygems", ".bundle/config", "---\nBUNDLE_MIRROR__HTTPS://RUBYGEMS__ORG/: \"https://a.test\"\n",
		nil, "a.test index.rubygems.org rubygems.org"},
}

func TestEachManagersOwnFile(t *testing.T) {
	for about, c := range managers {
		env := table{"PIP_CONFIG_FILE": os.DevNull, "XDG_CONFIG_HOME": "$ROOT/home/.config"}
		for name, value := range c.env {
			env[name] = value
		}
		for _, text := range []string{c.text, "\ufeff" + strings.ReplaceAll(c.text, "\n", "\r\n")} {
			if got, err := find(t, c.name, table{"home/" + c.file: text}, env, false); err != nil || got != c.want {
				t.Errorf("%s: got %q, %v; want %q", about, got, err, c.want)
			}
		}
	}
}

func TestAWorkspaceChoosesNoHost(t *testing.T) {
	for about, c := range managers {
		root := t.TempDir()
		file := filepath.Join(root, c.file)
		if err := os.MkdirAll(filepath.Dir(file), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(file, []byte(c.text), 0o600); err != nil {
			t.Fatal(err)
		}
		rules, err := Hosts(c.name, root, root, false, func(name string) string { return table{"H": "a.test"}[name] })
		if got := strings.Join(rules, " "); err != nil || got == "" || strings.Contains(got, ".test") {
			t.Errorf("%s: got %q, %v; want the defaults", about, got, err)
		}
	}
}

// A command can write its caches as well as a link on PATH that leads there.
func TestALinkInTheWorkspaceChoosesNoInstallation(t *testing.T) {
	root := t.TempDir()
	for _, err := range []error{
		os.MkdirAll(root+"/cache/conf", 0o700), os.Mkdir(root+"/cache/bin", 0o700), os.Mkdir(root+"/project", 0o700),
		os.WriteFile(root+"/cache/bin/mvn", nil, 0o600), os.Symlink("../cache/bin", root+"/project/bin"),
		os.WriteFile(root+"/cache/conf/settings.xml", []byte(managers["a mirror of one"].text), 0o600),
	} {
		if err != nil {
			t.Fatal(err)
		}
	}
	for dir, counts := range map[string]bool{"/cache/bin": true, "/project/bin": false} {
		getenv := func(name string) string { return table{"PATH": root + dir}[name] }
		rules, err := Hosts("maven", root+"/home", root+"/project", false, getenv)
		if err != nil || (rules[0] == "a.test") != counts {
			t.Errorf("with %s on PATH: got %q, %v", dir, rules, err)
		}
	}
}

func TestABadFileIsNamed(t *testing.T) {
	for _, c := range []struct{ name, file, text, want string }{
		{"npm", ".bunfig.toml", "token = hunter2", "malformed"},
		{"pip", ".config/uv/uv.toml", "index = 'hunter2'", "malformed"},
		{"maven", ".m2/settings.xml", "<settings><hunter2></settings>", "malformed"},
		{"nuget", ".nuget/NuGet/NuGet.Config", strings.Repeat("<a>", maxXMLTags+1), "past the limit"},
	} {
		_, err := find(t, c.name, table{"home/" + c.file: c.text}, nil, false)
		if err == nil || !strings.Contains(err.Error(), c.want) || !strings.Contains(err.Error(), c.file) ||
			strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s gave %v", c.file, err)
		}
	}
}

func FuzzYAMLValuesComeFromTheText(f *testing.F) {
	f.Add(managers["yarn 2"].text + managers["gem"].text)
	f.Fuzz(func(t *testing.T, text string) {
		for keys, value := range yamlValues(text) {
			if !strings.Contains(text, value) || !strings.Contains(text, keys[len(keys)-1]) {
				t.Errorf("got %q and %q", keys, value)
			}
		}
	})
}
