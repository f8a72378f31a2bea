// Package config reads what the user asked for, from flags, CORDON_* variables
// and config files, and merges it. It checks each value where it was given, so
// that an error can name the place.
package config

import (
	"cmp"
	"slices"
	"time"

	"github.com/cordon-sandbox/cordon/internal/policy/shellrules"
)

// Settings is what one source asks for, or all of them together. The zero
// value of a field means that it was not given. The library's Options has the
// same fields, and documents them.
type Settings struct {
	Workspace string
	Backend   string
	Profile   string

	Image, Dockerfile string
	Engine            string
	EngineFlags       []string
	ImageUser         bool
	SeatbeltProfile   string

	Namespace, RuntimeClass string

	Gemini     bool
	GeminiArgs []string

	Read, Write, Hide []string
	Create            []string
	Protect           []string
	Mounts            []string
	Sockets           []string
	SSHAgent          bool
	Devices           []string
	NoWatch           bool

	Net                                        string
	AllowHosts, DenyHosts                      []string
	AllowRegistries                            []string
	AddHosts                                   []string
	Publish                                    []string
	HostPorts                                  []string
	ProxyCommand                               string
	Secrets                                    []string
	SecretFiles, SecretCommands, SecretHeaders []string
	AllowRequests, DenyRequests                []string

	Env []string

	Ask        string
	AskWith    string
	AskTimeout time.Duration
	Require    []string
	Rules      []shellrules.Rule

	ExcludeTools, OnlyTools []string

	Memory  int64
	CPUs    float64
	Pids    int
	Timeout time.Duration

	Name            string
	Keep, Stage     bool
	IdleTimeout     time.Duration
	Checkpoints     bool
	CheckpointQuota int64
}

// Over merges s with a weaker source: lists join, and s wins the rest.
func (s Settings) Over(weaker Settings) Settings {
	// Between them these choose one answerer, so they come from one source.
	if s.Ask != "" || s.AskWith != "" {
		weaker.Ask, weaker.AskWith = "", ""
	}
	s.Rules = slices.Concat(weaker.Rules, s.Rules)
	for _, k := range Keys() {
		k.merge(&s, &weaker)
	}
	return s
}

func mergeValue[T comparable](field func(*Settings) *T) func(stronger, weaker *Settings) {
	return func(stronger, weaker *Settings) { *field(stronger) = cmp.Or(*field(stronger), *field(weaker)) }
}

func mergeList(field func(*Settings) *[]string) func(stronger, weaker *Settings) {
	return func(stronger, weaker *Settings) { *field(stronger) = slices.Concat(*field(weaker), *field(stronger)) }
}
