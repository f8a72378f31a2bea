//go:build unix

package kit

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/cordon-sandbox/cordon/internal/base/hint"
	"github.com/cordon-sandbox/cordon/internal/base/paths"
	"github.com/cordon-sandbox/cordon/internal/base/state"
	"github.com/cordon-sandbox/cordon/internal/plan/compose"
	"github.com/cordon-sandbox/cordon/internal/plan/config"
	"github.com/cordon-sandbox/cordon/internal/policy"
)

// A Situation is what a run depends on besides its kit.
type Situation struct {
	Host state.Host
	// Settings are the user's, from every source.
	Settings *config.Loaded
	// Env is the host's environment.
	Env []string
	// Terminal says that a person is there to sign in.
	Terminal bool
}

func (in Situation) getenv(name string) string {
	return strings.TrimSpace(compose.SecretSetting(in.Env, name))
}

// A Session is one run of a kit, worked out. Nothing is made before [Session.Prepare].
type Session struct {
	Kit *Kit
	// Adds is what the kit adds to the user's settings.
	Adds config.Settings
	// Args go between the program and the user's arguments.
	Args []string
	// Home is the agent's private folder, and Origin the user's own, which seeds it.
	Home, Origin string
	// Login says how the agent gets at its model.
	Login string
	// NoLogin is why it cannot, if so.
	NoLogin  error
	Warnings []string

	in       Situation
	launch   Launch
	values   values
	settings document
	// envFile is the text of the user's file of variables.
	envFile string
	// keyless is the base URL of a provider that takes no key.
	keyless string
	// folder holds Home, and is out of the sandbox's reach.
	folder string
}

// Open works out a run of the kit.
func (k *Kit) Open(in Situation) (*Session, error) {
	s := &Session{Kit: k, in: in, launch: k.with(Launch{}), Login: "none"}
	s.locate()
	if err := cmp.Or(s.readSettings(), s.readEnvFile()); err != nil {
		return nil, err
	}
	if err := s.chooseLogin(); err != nil {
		return nil, err
	}
	s.warnOfUngatedCalls()
	fill, adds := s.values.replacer(), &s.Adds
	for _, arg := range s.launch.Args {
		s.Args = append(s.Args, fill.Replace(arg))
	}
	maps.DeleteFunc(s.launch.DefaultEnv, func(name, _ string) bool { return in.getenv(name) != "" })
	env := merged(s.launch.DefaultEnv, s.launch.Env)
	for _, name := range slices.Sorted(maps.Keys(env)) {
		adds.Env = append(adds.Env, name+"="+fill.Replace(env[name]))
	}
	adds.Create, adds.AllowHosts, adds.AllowRegistries = []string{s.Home}, s.launch.Hosts, k.Registries
	for _, name := range append(slices.Clone(k.Home.Protect), k.Home.SettingsFile) {
		if name != "" {
			adds.Protect = append(adds.Protect, filepath.Join(s.Home, name))
		}
	}
	if set := in.Settings; slices.Contains([]string{"docker", "podman", "runsc", "kube"}, set.Backend) &&
		set.Image+set.Dockerfile == "" {
		adds.Image = k.Image
	}
	return s, nil
}

// Unconfined is the run with no sandbox, to which the kit adds nothing.
func (k *Kit) Unconfined() *Session { return &Session{Kit: k, Login: "your own, as without Cordon"} }

// locate finds the private home and the user's own.
func (s *Session) locate() {
	h, host := s.Kit.Home, s.in.Host
	s.folder = filepath.Join(paths.Real(host.StateDir()), "agents", s.Kit.Name)
	named := filepath.Join(s.folder, "home")
	s.Home = named
	if h.VariableNamesParent {
		s.Home = filepath.Join(named, h.Folder)
	}
	if s.values.home = s.Home; h.Variable != "" {
		s.launch.Env[h.Variable] = named
	}
	switch moved := s.in.getenv(h.Variable); {
	case h.Folder == "":
	case h.Variable == "HOME" || !filepath.IsAbs(moved):
		s.Origin = filepath.Join(host.Home, h.Folder)
	case h.VariableNamesParent:
		s.Origin = filepath.Join(moved, h.Folder)
	default:
		s.Origin = filepath.Clean(moved)
	}
}

func (s *Session) readSettings() (err error) {
	s.settings = document{}
	if s.Kit.Home.SettingsFile == "" {
		return nil
	}
	path := filepath.Join(s.Origin, s.Kit.Home.SettingsFile)
	if _, trusted := s.follow(path); !trusted {
		return nil
	}
	content, err := readText(path, config.MaxFileSize)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	if s.settings, err = decode(path, content); err != nil {
		return hint.Wrap(err, "mend these settings, or move the file away")
	}
	return nil
}

func (s *Session) chooseLogin() error {
	k := s.Kit
	var variables []string
	if k.Key != nil {
		upstream, keys, err := s.provider()
		if err != nil {
			return err
		}
		if variables = keys; len(variables) == 0 {
			s.keyless, s.Login = upstream, "none: your settings name a provider that takes no key"
			return nil
		}
		if i := slices.IndexFunc(variables, s.hasValue); i >= 0 {
			s.useKey(variables[i], upstream)
			return nil
		}
		if i := slices.IndexFunc(variables, func(name string) bool { return s.inEnvFile(name) != "" }); i >= 0 {
			s.useKey(variables[i], upstream)
			s.Adds.SecretFiles = []string{variables[i] + "=" + s.envFilePath()}
			return nil
		}
		if k.SignIn == nil || strings.TrimSuffix(upstream, "/") != k.Key.URL {
			// An account is no use at another provider.
			s.useKey(variables[0], upstream)
			s.NoLogin = hint.Wrap(fmt.Errorf("%s is not set, and %s needs it for %s", variables[0], k.Name, upstream),
				keyFix(variables[0]))
			return nil
		}
	}
	if k.SignIn != nil && !s.useSignIn() && !s.in.Terminal && len(variables) > 0 {
		s.NoLogin = hint.Wrap(fmt.Errorf("%s is not set, and %s has no stored sign-in", variables[0], k.Name),
			keyFix(variables[0])+"; or sign in once, on a terminal: cordon agent run "+k.Name)
	}
	return nil
}

func keyFix(variable string) string {
	return "export " + variable + "=KEY, or use --secret-file " + variable + "=PATH"
}

// provider returns the model's base URL, and the variables that may hold its key.
func (s *Session) provider() (upstream string, variables []string, err error) {
	key := s.Kit.Key
	upstream = cmp.Or(s.in.getenv(key.URLVariable), s.inEnvFile(key.URLVariable))
	source, variables := key.URLVariable, key.Variables
	if i := slices.IndexFunc(key.Providers, func(p Provider) bool { return s.settings.text(p.URL) != "" }); i >= 0 {
		p := key.Providers[i]
		upstream, source = s.settings.text(p.URL), "the base URL in "+filepath.Join(s.Origin, s.Kit.Home.SettingsFile)
		if p.Variable != "" {
			// The vendor's key is not for another provider.
			variables = strings.Fields(s.settings.text(p.Variable))
		}
	}
	if upstream = cmp.Or(upstream, key.URL); !aURL.fits(upstream) {
		err = hint.Wrap(errors.New(source+" is not "+aURL.what), "write it like "+key.URL)
	}
	return upstream, variables, err
}

func (s *Session) hasValue(variable string) bool {
	set := s.in.Settings
	setting := compose.SecretSetting(slices.Concat(set.SecretFiles, set.SecretCommands), variable)
	return s.in.getenv(variable)+setting != ""
}

func (s *Session) useKey(variable, upstream string) {
	key := s.Kit.Key
	s.Adds.Secrets = []string{variable + "@" + upstream}
	s.values.keyVariable = variable
	s.values.baseURL = compose.BaseURL(slices.Concat(s.in.Settings.Secrets, s.Adds.Secrets), variable)
	if s.launch = s.launch.with(key.Launch); key.URLVariable != "" {
		s.launch.Env[key.URLVariable] = s.values.baseURL
	}
	s.Login = variable + " stays outside, and goes only to " + upstream
}

// useSignIn reports whether a login is stored.
func (s *Session) useSignIn() (stored bool) {
	in := s.Kit.SignIn
	s.launch = s.launch.with(in.Launch)
	s.Login = "an account; its token lives inside the sandbox, where the agent and its commands can read it"
	for _, host := range in.ModelHosts {
		// A request rule has the broker read the model's replies. The user's own rule is narrower.
		ruled := slices.ContainsFunc(s.in.Settings.AllowRequests, func(rule string) bool {
			return strings.Contains(rule, host)
		})
		if !ruled && s.in.Settings.EffectiveNet() != policy.NetOpen {
			s.Adds.AllowRequests = append(s.Adds.AllowRequests, "* "+host)
		}
	}
	stored = slices.ContainsFunc(in.Logins, func(name string) bool {
		_, err := os.Lstat(filepath.Join(s.Home, name))
		return err == nil
	})
	// A fixed port is left free unless it is needed.
	if s.in.Terminal && (in.PortVariable != "" || in.Port != 0 && !stored) {
		s.publishCallback()
	}
	return stored
}

func (s *Session) publishCallback() {
	in := s.Kit.SignIn
	listener, err := net.Listen("tcp4", "127.0.0.1:"+strconv.Itoa(int(in.Port)))
	if err != nil {
		s.Warnings = append(s.Warnings,
			fmt.Sprintf("port %d is taken, so a browser cannot finish a sign-in; free it, or sign in with a code",
				in.Port))
		return
	}
	defer listener.Close()
	_, port, _ := net.SplitHostPort(listener.Addr().String())
	if s.Adds.Publish = []string{port}; in.PortVariable != "" {
		s.launch.Env[in.PortVariable] = port
	}
}
