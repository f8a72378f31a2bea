package config

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/cordon-sandbox/cordon/internal/base/environ"
	"github.com/cordon-sandbox/cordon/internal/base/hint"
	"github.com/cordon-sandbox/cordon/internal/plan/gemini"
	"github.com/cordon-sandbox/cordon/internal/policy"
	"github.com/cordon-sandbox/cordon/internal/policy/shellrules"
)

// placed is a value, and where it was given.
type placed struct{ value, where string }

// geminiChoices holds what cannot become Settings until all of Gemini's sources are known.
type geminiChoices struct {
	sandbox, respectIgnore, build, debug gemini.Switch
	// seatbelt is a profile's name that is none of the built-in ones.
	engine, seatbelt, debugPort placed
	// shared paths get the workspace's own access. So do allowed ones, except in a container.
	shared, allowed []string
}

func (c geminiChoices) over(weaker geminiChoices) geminiChoices {
	named := func(stronger, weaker placed) placed {
		if stronger.value == "" {
			return weaker
		}
		return stronger
	}
	return geminiChoices{
		sandbox: cmp.Or(c.sandbox, weaker.sandbox), respectIgnore: cmp.Or(c.respectIgnore, weaker.respectIgnore),
		build: cmp.Or(c.build, weaker.build), debug: cmp.Or(c.debug, weaker.debug),
		engine: named(c.engine, weaker.engine), seatbelt: named(c.seatbelt, weaker.seatbelt),
		debugPort: named(c.debugPort, weaker.debugPort),
		shared:    slices.Concat(weaker.shared, c.shared), allowed: slices.Concat(weaker.allowed, c.allowed),
	}
}

// geminiLayer is what one of Gemini's files, or the environment, asks for.
type geminiLayer struct {
	source
	geminiChoices
	name    string
	trusted bool
	env     environ.Env
}

func (l *geminiLayer) lookup() gemini.Lookup {
	if l.trusted {
		return l.env.Lookup
	}
	return gemini.NoVariables
}

// readVariables reads the environment, or the .env file at path. It skips the
// names in shadowed and, if it can be believed, adds its own.
func (l *geminiLayer) readVariables(path string, variables []gemini.Variable, shadowed map[string]bool) error {
	places := map[string]string{}
	l.where = func(k Key, _ int) string { return cmp.Or(places[k.Name], l.name) }
	for _, v := range variables {
		if shadowed[v.Name] {
			continue
		}
		if l.trusted && shadowed != nil {
			shadowed[v.Name] = true
		}
		given := placed{strings.TrimSpace(v.Value), v.Name}
		if path != "" {
			given.where = fmt.Sprintf("%s:%d: %s", path, v.Line, v.Name)
		}
		if given.value == "" {
			continue
		}
		if gemini.Carried(v.Name) || v.Name == "DEBUG" || v.Name == "DEBUG_PORT" {
			if path == "" {
				l.Env = append(l.Env, v.Name)
			} else {
				l.Env = append(l.Env, v.Name+"="+v.Value)
			}
		}
		key, err := l.readVariable(v.Name, given)
		if err != nil {
			return fmt.Errorf("%s: %w", given.where, err)
		}
		places[key] = given.where
	}
	return nil
}

// readVariable returns the name of the key that it has set, if one is still to be checked.
func (l *geminiLayer) readVariable(name string, given placed) (key string, err error) {
	switch text := given.value; name {
	case "GEMINI_SANDBOX":
		l.sandbox, l.engine.value = gemini.ParseSandbox(text)
		l.engine.where = given.where
	case "GEMINI_SANDBOX_IMAGE":
		key, l.Image = "image", text
	case "GEMINI_SANDBOX_PROXY_COMMAND":
		l.ProxyCommand = text
	case "SEATBELT_PROFILE":
		err = l.readProfile(given)
	case "BUILD_SANDBOX":
		l.build = cmp.Or(gemini.ParseSwitch(text), gemini.On)
	case "SANDBOX_MOUNTS":
		key, l.Mounts = "mounts", gemini.SplitList(text)
		if i := slices.IndexFunc(l.Mounts, func(mount string) bool { return !filepath.IsAbs(mount) }); i >= 0 {
			err = badValue(l.Mounts[i], "a mount of an absolute path",
				"write /FROM, /FROM:/TO or /FROM:/TO:rw, with commas between")
		}
	case "SANDBOX_ENV":
		pairs := gemini.SplitList(text)
		key, l.Env = "env", append(l.Env, pairs...)
		// The item is not shown, since it may be the rest of a secret.
		if i := slices.IndexFunc(pairs, func(pair string) bool { return !strings.Contains(pair, "=") }); i >= 0 {
			err = hint.Wrap(fmt.Errorf("item %d has no =", i+1), "write NAME=VALUE, with commas between")
		}
	case "SANDBOX_PORTS":
		key, l.Publish = "publish", gemini.SplitList(text)
	case "SANDBOX_FLAGS":
		l.EngineFlags, err = gemini.SplitWords(text, l.lookup())
	case "SANDBOX_SET_UID_GID":
		var ownIDs bool
		ownIDs, err = parseSwitch(text)
		l.ImageUser = !ownIDs
	case "DEBUG":
		l.debug = cmp.Or(gemini.ParseSwitch(text), gemini.Off)
	case "DEBUG_PORT":
		l.debugPort = given
	}
	return key, err
}

// noSeatbelt is the profile that turns Seatbelt off.
const noSeatbelt = "none"

func (l *geminiLayer) readProfile(given placed) error {
	name := strings.ToLower(given.value)
	level, closed := strings.CutSuffix(name, "-closed")
	switch {
	case name == "minimal":
		name = string(policy.PermissiveOpen)
	case name == "strict":
		name = string(policy.StrictOpen)
	case closed:
		name = level + "-proxied"
	}
	switch profile := policy.Profile(name); {
	case slices.Contains(policy.Profiles(), profile):
		if l.Profile, l.Net = name, string(profile.Net()); closed {
			l.Net = string(policy.NetOff)
		}
	case name == noSeatbelt:
		l.seatbelt = placed{name, given.where}
	case strings.Contains(name, "/"):
		return badValue(given.value, "a profile's name", "write NAME for the file .gemini/sandbox-macos-NAME.sb")
	default:
		l.seatbelt = given
	}
	return nil
}

// narrow drops whatever allows more than base, and names it.
func (l *geminiLayer) narrow(base Settings) (ignored []string) {
	all, choices := l.Settings, l.geminiChoices
	l.Settings, ignored = narrowing(all, base)
	// Among Gemini's files a list takes the place of a weaker one.
	if len(all.OnlyTools) > 0 && len(base.OnlyTools) > 0 {
		l.OnlyTools, ignored = nil, append(ignored, "only_tools")
	}
	if l.geminiChoices = (geminiChoices{}); choices.sandbox == gemini.On {
		l.sandbox = gemini.On
	}
	ignore := func(what string, given bool) {
		if given {
			ignored = append(ignored, what)
		}
	}
	ignore("no sandbox", choices.sandbox == gemini.Off)
	ignore("engine", choices.engine.value != "" && choices.engine.value != gemini.AnyEngine)
	ignore("Seatbelt profile", choices.seatbelt.value != "")
	ignore("build", choices.build == gemini.On)
	ignore("debug", choices.debug == gemini.On)
	ignore("paths", len(choices.shared)+len(choices.allowed) > 0)
	ignore("respectGeminiIgnore", choices.respectIgnore == gemini.Off)
	ignore("the wider profiles in rules", widensProfile(all.Rules))
	return ignored
}

func widensProfile(rules []shellrules.Rule) bool {
	return slices.ContainsFunc(rules, func(r shellrules.Rule) bool {
		return r.Profile != "" && r.Profile != shellrules.ReadOnly
	})
}
