package config

import (
	"errors"
	"math"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/cordon-sandbox/cordon/internal/base/hint"
	"github.com/cordon-sandbox/cordon/internal/policy"
)

// The values of the ask setting.
const (
	AskTerminal = "tty"
	AskQueue    = "queue"
	AskNever    = "never"
)

// Key is one setting, as every source spells it.
type Key struct {
	// Name is the key in a config file. In upper case, after CORDON_, it is the variable.
	Name        string
	Flag, Short string
	// Help describes the flag, with its argument's name in backquotes.
	Help    string
	Choices []string
	List    bool
	Switch  bool
	// separator splits a list that is given in a variable.
	separator string
	// numbers lets a list in a file hold bare numbers.
	numbers bool

	// Set reads text into the setting, or appends it to the list.
	Set func(s *Settings, text string) error
	// check cleans what the setting holds, whichever way it was set.
	check func(s *Settings, at Place) error
	merge func(stronger, weaker *Settings)
	given func(s *Settings) bool
	// narrows reports whether the value in s allows no more than base does. It
	// is nil for settings that can only widen.
	narrows func(s, base *Settings) bool
}

// Variable is the environment variable for the key.
func (k Key) Variable() string { return "CORDON_" + strings.ToUpper(k.Name) }

// Keys lists every setting but the workspace, which chooses among config files.
var Keys = sync.OnceValue(func() []Key {
	return slices.Concat([]Key{
		choice(Key{Name: "backend", Flag: "backend", Help: "the `KIND` of isolation: native, seatbelt, docker, podman, runsc, lxc, microvm or kube"},
			func(s *Settings) *string { return &s.Backend }, Backends()),
		choice(Key{Name: "profile", Flag: "profile", Help: "the starting policy, by `NAME` (default workspace-write)", narrows: narrowerProfile},
			func(s *Settings) *string { return &s.Profile }, policy.Profiles()),
		list(Key{Name: "read", Flag: "read", Help: "make `PATH` readable but not writable; opens a secret that it names", separator: ":"},
			func(s *Settings) *[]string { return &s.Read }, Place.existing),
		list(Key{Name: "write", Flag: "write", Help: "make `PATH` writable; opens a protected path that it names", separator: ":"},
			func(s *Settings) *[]string { return &s.Write }, Place.writable),
		list(Key{Name: "create", Flag: "create", Help: "like --write, for a `PATH` that need not exist yet", separator: ":"},
			func(s *Settings) *[]string { return &s.Create }, Place.future),
		list(Key{Name: "protect", Flag: "protect", Help: "refuse changes to `PATH`, present or not, even in a writable folder", separator: ":", narrows: always},
			func(s *Settings) *[]string { return &s.Protect }, Place.anywhere),
		list(Key{Name: "hide", Flag: "hide", Help: "hide what matches `GLOB`; without a slash, at any depth of the workspace", separator: ":", narrows: always},
			func(s *Settings) *[]string { return &s.Hide }, Place.pattern),
		list(Key{Name: "mounts", Flag: "mount", Help: "show a path under another name, as `FROM[:TO[:ro|rw]]`", separator: ","},
			func(s *Settings) *[]string { return &s.Mounts }, Place.mount),
		list(Key{Name: "sockets", Flag: "socket", Help: "allow connections to the host's Unix socket at `PATH`", separator: ":"},
			func(s *Settings) *[]string { return &s.Sockets }, Place.socket),
		toggle(Key{Name: "ssh_agent", Flag: "ssh-agent", Help: "allow the ssh agent at $SSH_AUTH_SOCK"},
			func(s *Settings) *bool { return &s.SSHAgent }),
		list(Key{Name: "devices", Flag: "device", Help: "allow the device, or folder of devices, at `PATH`", separator: ":"},
			func(s *Settings) *[]string { return &s.Devices }, Place.device),
		toggle(Key{Name: "no_watch", Flag: "no-watch", Help: "mounts only, at bare speed: protects only the paths that exist near the root"},
			func(s *Settings) *bool { return &s.NoWatch }),
		choice(Key{Name: "net", Flag: "net", Help: "the network `MODE`: off, allowlist or open (default: the profile's)", narrows: narrowerNet},
			func(s *Settings) *string { return &s.Net }, policy.Nets()),
	}, networkKeys(), engineKeys(), agentKeys(), []Key{
		list(Key{Name: "env", Flag: "env", Help: "pass a variable in, or set it, as `NAME[=VALUE]`", separator: ","},
			func(s *Settings) *[]string { return &s.Env }, Place.variable),
		choice(Key{Name: "ask", Flag: "ask", Help: "`WHO` answers when something is blocked: tty, queue or never (default tty on a terminal)",
			narrows: func(s, _ *Settings) bool { return s.Ask == AskNever }},
			func(s *Settings) *string { return &s.Ask }, []string{AskTerminal, AskQueue, AskNever}),
		text(Key{Name: "ask_with", Flag: "ask-with", Help: "have `PROGRAM` answer: it reads a question as JSON, and prints once, always or deny"},
			func(s *Settings) *string { return &s.AskWith }, Place.program),
		limit(Key{Name: "ask_timeout", Flag: "ask-timeout", Help: "take no answer within `TIME` for a no (default 2m, and none on a terminal)"},
			func(s *Settings) *time.Duration { return &s.AskTimeout }, parseDuration),
		list(Key{Name: "require", Flag: "require", Help: "ask about all beneath `PATH` in one question, when the command first needs it", separator: ":"},
			func(s *Settings) *[]string { return &s.Require }, Place.future),
		limit(Key{Name: "memory", Flag: "memory", Help: "limit memory to `SIZE`, such as 512M or 2G"},
			func(s *Settings) *int64 { return &s.Memory }, parseSize),
		limit(Key{Name: "cpus", Flag: "cpus", Help: "limit CPU time to `N` cores' worth"},
			func(s *Settings) *float64 { return &s.CPUs }, parseCores),
		limit(Key{Name: "pids", Flag: "pids", Help: "limit processes and threads to `N`"},
			func(s *Settings) *int { return &s.Pids }, parseCount),
		limit(Key{Name: "idle_timeout", Flag: "idle-timeout", Help: "remove a kept sandbox that has had no command for `TIME`"},
			func(s *Settings) *time.Duration { return &s.IdleTimeout }, parseDuration).widening(),
		limit(Key{Name: "checkpoint_quota", Flag: "checkpoint-quota", Help: "drop a kept sandbox's oldest checkpoints beyond `SIZE`"},
			func(s *Settings) *int64 { return &s.CheckpointQuota }, parseSize),
		limit(Key{Name: "timeout", Flag: "timeout", Help: "end the command after `TIME`, such as 90s or 10m, with status 124"},
			func(s *Settings) *time.Duration { return &s.Timeout }, parseDuration),
	})
})

// widening keeps an untrusted workspace from setting the key.
func (k Key) widening() Key {
	k.narrows = nil
	return k
}

func always(_, _ *Settings) bool { return true }

func scalar[T comparable](k Key, field func(*Settings) *T, parse func(string) (T, error)) Key {
	k.merge = mergeValue(field)
	k.given = func(s *Settings) bool {
		var zero T
		return *field(s) != zero
	}
	k.check = func(*Settings, Place) error { return nil }
	k.Set = func(s *Settings, text string) (err error) {
		*field(s), err = parse(strings.TrimSpace(text))
		return err
	}
	return k
}

func choice[T ~string](k Key, field func(*Settings) *string, choices []T) Key {
	for _, name := range choices {
		k.Choices = append(k.Choices, string(name))
	}
	parse := func(text string) (string, error) { return policy.Choose(k.Name, text, k.Choices) }
	k = scalar(k, field, parse)
	k.check = func(s *Settings, _ Place) (err error) {
		*field(s), err = parse(*field(s))
		return err
	}
	return k
}

func text(k Key, field func(*Settings) *string, clean func(Place, string) (string, error)) Key {
	k = scalar(k, field, func(text string) (string, error) { return text, nil })
	k.check = func(s *Settings, at Place) (err error) {
		*field(s), err = clean(at, *field(s))
		return err
	}
	return k
}

func toggle(k Key, field func(*Settings) *bool) Key {
	k.Switch = true
	return scalar(k, field, parseSwitch)
}

func limit[T int | int64 | float64 | time.Duration](k Key, field func(*Settings) *T, parse func(string) (T, error)) Key {
	k = scalar(k, field, parse)
	k.narrows = func(s, base *Settings) bool { return *field(base) == 0 || *field(s) <= *field(base) }
	k.check = func(s *Settings, _ Place) error {
		if value := *field(s); value <= 0 || math.IsNaN(float64(value)) {
			return badValue(strconv.FormatFloat(float64(value), 'g', -1, 64), "a limit", "give a number above zero")
		}
		return nil
	}
	return k
}

func list(k Key, field func(*Settings) *[]string, clean func(Place, string) (string, error)) Key {
	k.List, k.merge = true, mergeList(field)
	k.given = func(s *Settings) bool { return len(*field(s)) > 0 }
	k.Set = func(s *Settings, text string) error {
		*field(s) = append(*field(s), text)
		return nil
	}
	k.check = func(s *Settings, at Place) error {
		if len(*field(s)) > MaxItems {
			return &itemError{MaxItems, errTooMany}
		}
		cleaned := make([]string, len(*field(s)))
		for i, item := range *field(s) {
			var err error
			if cleaned[i], err = clean(at, item); err != nil {
				return &itemError{i, err}
			}
		}
		*field(s) = cleaned
		return nil
	}
	return k
}

// MaxItems bounds each list of one source, and its command rules. Every call is judged by all of them.
const MaxItems = 4096

var errTooMany = hint.Wrap(errors.New("a list may have at most 4096 items"), "cover several with one folder, pattern or prefix")

// itemError is a fault in one item of a list.
type itemError struct {
	index int
	error
}

func (e *itemError) Unwrap() error { return e.error }

// EffectiveProfile is the profile that s names, or the default.
func (s *Settings) EffectiveProfile() policy.Profile {
	if s.Profile == "" {
		return policy.WorkspaceWrite
	}
	return policy.Profile(s.Profile)
}

// EffectiveNet is the network mode that s names, or its profile's.
func (s *Settings) EffectiveNet() policy.Net {
	if s.Net == "" {
		return s.EffectiveProfile().Net()
	}
	return policy.Net(s.Net)
}

func narrowerProfile(s, base *Settings) bool {
	return s.EffectiveProfile().NoWiderThan(base.EffectiveProfile())
}
func narrowerNet(s, base *Settings) bool { return s.EffectiveNet().NoWiderThan(base.EffectiveNet()) }
