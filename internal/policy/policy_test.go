package policy

import (
	"slices"
	"strings"
	"testing"
)

const (
	home      = "/home/ada"
	workspace = home + "/project"
)

// trusted stands in for a look at the disk: it protects one tree, or none.
type trusted string

func (root trusted) Protects(t Target) string {
	if root != "" && strings.HasPrefix(t.Path+"/", string(root)+"/") {
		return string(root)
	}
	return ""
}

const noRepositories = trusted("")

func sample(rules ...Rule) *Policy {
	return (&Policy{
		Profile: WorkspaceWrite, Workspace: workspace, Home: home,
		Rules: []Rule{
			{Path: "/", Origin: "profile"},
			{Path: workspace, Writable: true, Origin: "workspace"},
			{Path: "/tmp", Writable: true, Private: true, Origin: "private temp"},
			{Path: home + "/.cache/cordon/own", Writable: true, Private: true, Origin: "private caches"},
		},
		Secrets:   []string{home + "/.ssh", home + "/.cache/cordon"},
		Hide:      []string{workspace + "/**/*.pem", workspace + "/deploy/keys"},
		Hidden:    []string{workspace + "/deploy/keys"},
		Protected: []string{workspace + "/bin/cordon"},
	}).With(rules...)
}

func read(path string) Rule { return Rule{Path: path, Source: User, Origin: "--read"} }
func write(path string) Rule {
	return Rule{Path: path, Writable: true, Source: User, Origin: "--write"}
}
func yes(path string) Rule { return Rule{Path: path, Writable: true, Source: Answer, Origin: "answer"} }

func approved(path string) Rule {
	return Rule{Path: path, Writable: true, Source: Approval, Origin: "answer"}
}

func wantCauses(t *testing.T, p *Policy, target Target, read, write Cause) {
	t.Helper()
	if got := p.MayRead(target).Cause; got != read {
		t.Errorf("reading %+v: cause %q, want %q", target, got, read)
	}
	if got := p.MayWrite(target, noRepositories).Cause; got != write {
		t.Errorf("writing %+v: cause %q, want %q", target, got, write)
	}
}

func TestPrecedence(t *testing.T) {
	const key, keys = home + "/.ssh/id", workspace + "/deploy/keys"
	for name, c := range map[string]struct {
		rules       []Rule
		path        string
		read, write Cause
	}{
		"workspace":                    {nil, workspace + "/main.go", "", ""},
		"host":                         {nil, "/etc/hosts", "", NotGranted},
		"sibling with the same prefix": {nil, workspace + "2/file", "", NotGranted},
		"deeper read":                  {[]Rule{read(workspace + "/a")}, workspace + "/a/f", "", NotGranted},
		"deeper write":                 {[]Rule{write("/d/e"), read("/d")}, "/d/e/f", "", ""},
		"tie between grants":           {[]Rule{write("/d"), read("/d")}, "/d/f", "", NotGranted},
		"tie with the profile":         {[]Rule{read(workspace)}, workspace + "/f", "", NotGranted},
		"tie with an answer":           {[]Rule{read("/d"), yes("/d")}, "/d/f", "", ""},
		"secret":                       {nil, key, Secret, Secret},
		"secret under a wide grant":    {[]Rule{write(home)}, key, Secret, Secret},
		"secret named to read":         {[]Rule{read(key)}, key, "", Secret},
		"secret named to write":        {[]Rule{write(home + "/.ssh")}, key, "", ""},
		"secret beside a named one":    {[]Rule{read(home + "/.ssh/config")}, key, Secret, Secret},
		"secret named by an answer":    {[]Rule{yes(key)}, key, Secret, Secret},
		"own cache":                    {nil, home + "/.cache/cordon/own/f", "", ""},
		"another workspace's cache":    {nil, home + "/.cache/cordon/other/f", Secret, Secret},
		"hidden by pattern":            {nil, workspace + "/a/b.pem", Hidden, Hidden},
		"hidden match that is named":   {[]Rule{read(workspace + "/b.pem")}, workspace + "/b.pem", "", Hidden},
		"hidden and granted alike":     {[]Rule{write(keys)}, keys + "/k", Hidden, Hidden},
		"granted inside the hidden":    {[]Rule{write(keys + "/k")}, keys + "/k", "", ""},
		"hidden named by an answer":    {[]Rule{yes(keys + "/k")}, keys + "/k", Hidden, Hidden},
		"protected by path":            {nil, workspace + "/bin/cordon", "", Protected},
		"protected under a wide grant": {[]Rule{write(home)}, home + "/.bashrc", "", Protected},
		"protected and named":          {[]Rule{write(workspace + "/.env")}, workspace + "/.env", "", ""},
		"protected and approved":       {[]Rule{approved(workspace + "/.env")}, workspace + "/.env", "", ""},
		"protected and answered":       {[]Rule{yes(workspace + "/.env")}, workspace + "/.env", "", Protected},
		"protected name in temp":       {nil, "/tmp/r/.git/hooks/pre-commit", "", ""},
	} {
		t.Run(name, func(t *testing.T) { wantCauses(t, sample(c.rules...), Target{Path: c.path}, c.read, c.write) })
	}
}

func TestNoRuleAllowsNothing(t *testing.T) {
	wantCauses(t, &Policy{}, Target{Path: "/etc/hosts"}, NotGranted, NotGranted)
}

func TestProtectedNames(t *testing.T) {
	for _, c := range []struct {
		kind  Kind
		want  Cause
		names string
	}{
		{File, Protected, `.env .env.local .ENV a/b/.envrc .mcp.json .cordon/config.toml .git a/.git .git/config
			.git/commondir .git/hooks/pre-commit .git/hooks/a/b.sample .Git/Hooks/x .vscode/tasks.json .claude/hooks/x
			a.code-workspace .baſhrc node_modules/p/.git/config`},
		{File, "", `.env.example .env.local.sample .environment env .gitignore .git/HEAD .git/hooks/pre-commit.sample
			.vscode/extensions.json config hooks/x .env/bin/python node_modules/p/.env lib/site-packages/p/.vscode/tasks.json`},
		{File, Protected, `mise.toml a/MISE.toml mise.local.toml .mise.dev.toml mise/conf.d/a.toml .config/mise.toml opencode.json
			.opencode/plugin/a.js .pi/extensions/a.ts .amp/settings.json .agents/skills/a/SKILL.md .github/hooks/a.json
			.claude/workflows/a.js .devcontainer/go/devcontainer.json`},
		{File, "", "promise.toml mise.lock mise/main.go .github/workflows/ci.yml .devcontainer/go/Dockerfile node_modules/p/mise.toml"},
		{Graft, Protected, ".github .agents mise"},
		{Folder, "", ".git .git/hooks .env .vscode"},
		{Folder, Protected, ".cordon .claude/hooks"},
		{Graft, Protected, ".git .git/hooks .vscode .env .git/modules/m .git/worktrees/w bin deploy"},
		{Graft, Protected, ".GIT/modules/m .git/Worktrees/w"},
		{Graft, "", "src .git/objects/ab"},
		{Planted, Protected, "bare/config"},
	} {
		for name := range strings.FieldsSeq(c.names) {
			wantCauses(t, sample(), Target{workspace + "/" + name, c.kind}, "", c.want)
		}
	}
}

func TestRestrictiveProfiles(t *testing.T) {
	for _, profile := range []Profile{RestrictiveOpen, RestrictiveProxied, StrictOpen, StrictProxied} {
		p := sample()
		p.Profile = profile
		wantCauses(t, p, Target{Path: workspace + "/a/.env.local"}, Hidden, Hidden)
		wantCauses(t, p, Target{Path: workspace + "/.gitignore"}, "", Protected)
		wantCauses(t, p, Target{Path: workspace + "/.env.example"}, "", "")
		wantCauses(t, p, Target{workspace + "/.env", Folder}, "", "")
	}
}

func TestRepositoriesAreConsulted(t *testing.T) {
	const hooks = workspace + "/githooks"
	target := Target{Path: hooks + "/pre-push"}
	if d := sample().MayWrite(target, trusted(hooks)); d.Cause != Protected || d.Root != hooks {
		t.Errorf("got %+v, want %s protected", d, hooks)
	}
	if d := sample(write(hooks)).MayWrite(target, trusted(hooks)); !d.Allowed() {
		t.Errorf("a grant that names the hooks gave %+v", d)
	}
}

func TestMountsKeepTheRulesOfTheirSource(t *testing.T) {
	p := sample(write(home))
	p.Mounts = []Mount{{From: home, To: "/mnt", Writable: true}, {From: workspace, To: "/mnt/ro"}}
	wantCauses(t, p, Target{Path: "/mnt/notes"}, "", "")
	wantCauses(t, p, Target{Path: "/mnt/.ssh/id"}, Secret, Secret)
	wantCauses(t, p, Target{Path: "/mnt/.bashrc"}, "", Protected)
	wantCauses(t, p, Target{Path: "/mnt/ro/file"}, "", NotGranted)
}

func TestOnlyListedSocketsConnect(t *testing.T) {
	p := sample()
	p.Sockets = []string{"/srv/db.sock"}
	for path, want := range map[string]bool{"/srv/db.sock": true, "/srv/db.sock2": false, workspace + "/s": false} {
		if got := p.MayConnect(path).Allowed(); got != want {
			t.Errorf("%s: allowed is %v, want %v", path, got, want)
		}
	}
}

func TestReasonAndFix(t *testing.T) {
	p := sample(read("/data"))
	for _, c := range []struct{ path, reason, fix string }{
		{"/etc/my file", "read-only: / (profile)", "--write '/etc/my file'"},
		{"/data", "read-only: /data (--read)", "--write /data in place of --read"},
		{home + "/.ssh/id", "secret: " + home + "/.ssh", "it is a secret; --ssh-agent lets ssh use your keys without reading them"},
		{workspace + "/.env", "protected: " + workspace + "/.env", "--write ~/project/.env"},
		{workspace + "/deploy/keys/k", "hidden: " + workspace + "/deploy/keys", "remove --hide ~/project/deploy/keys"},
	} {
		d := p.MayWrite(Target{Path: c.path}, noRepositories)
		if reason, fix := p.Reason(d), p.Fix(Write, d, d.Root); reason != c.reason || fix != c.fix {
			t.Errorf("%s: got %q and %q, want %q and %q", c.path, reason, fix, c.reason, c.fix)
		}
	}
}

func TestProfilesNoWiderThan(t *testing.T) {
	for base, want := range map[Profile][]Profile{
		ReadOnly:        {ReadOnly},
		WorkspaceWrite:  {ReadOnly, WorkspaceWrite, PermissiveProxied, RestrictiveProxied, StrictProxied},
		PermissiveOpen:  Profiles(),
		RestrictiveOpen: {RestrictiveOpen, RestrictiveProxied, StrictOpen, StrictProxied},
		StrictProxied:   {StrictProxied},
	} {
		got := slices.DeleteFunc(Profiles(), func(p Profile) bool { return !p.NoWiderThan(base) })
		if !slices.Equal(got, want) {
			t.Errorf("no wider than %s: %v, want %v", base, got, want)
		}
	}
}

func TestChoose(t *testing.T) {
	if got, err := Choose("net", " Open ", Nets()); got != NetOpen || err != nil {
		t.Errorf("got %q, %v", got, err)
	}
	const want = "unknown net \"on\"\nhint: use one of off, allowlist, open"
	if _, err := Choose("net", "on", Nets()); err == nil || err.Error() != want {
		t.Errorf("got %v, want %s", err, want)
	}
}
