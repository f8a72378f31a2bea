//go:build unix

package cordon

import (
	"slices"

	"github.com/cordon-sandbox/cordon/internal/plan/config"
)

// EnginePlan holds the settings that only some backends obey.
type EnginePlan struct {
	Image           string   `json:"image,omitempty"`
	Dockerfile      string   `json:"dockerfile,omitempty"`
	Engine          string   `json:"engine,omitempty"`
	EngineFlags     []string `json:"engine_flags,omitempty"`
	ImageUser       bool     `json:"image_user,omitempty"`
	SeatbeltProfile string   `json:"seatbelt_profile,omitempty"`
	Namespace       string   `json:"namespace,omitempty"`
	RuntimeClass    string   `json:"runtime_class,omitempty"`
	// NotApplied has the JSON names of those that are set, but mean nothing to this backend.
	NotApplied []string `json:"not_applied,omitempty"`
}

func describeEngine(s *config.Loaded, backend string) EnginePlan {
	plan := EnginePlan{s.Image, s.Dockerfile, s.Engine, s.EngineFlags, s.ImageUser, s.SeatbeltProfile, s.Namespace, s.RuntimeClass, nil}
	check := func(name string, set, applies bool) {
		if set && !applies {
			plan.NotApplied = append(plan.NotApplied, name)
		}
	}
	hasImage := config.HasImage(backend)
	check("image", s.Image != "", hasImage)
	check("dockerfile", s.Dockerfile != "", config.IsContainer(backend))
	check("engine", s.Engine != "", config.IsContainer(backend) || backend == "lxc" || backend == "kube")
	check("engine_flags", len(s.EngineFlags) > 0, hasImage && backend != "microvm")
	check("image_user", s.ImageUser, config.IsContainer(backend) || backend == "kube")
	check("seatbelt_profile", s.SeatbeltProfile != "", backend == "seatbelt")
	check("namespace", s.Namespace != "", backend == "kube")
	check("runtime_class", s.RuntimeClass != "", backend == "kube")
	return plan
}

// addSettings adds what the policy itself does not hold.
func (p *Plan) addSettings(s *config.Loaded) {
	from := s.FromGemini
	if from.NoSandbox {
		from.Warnings = append([]string{noSandboxWarning}, from.Warnings...)
	}
	p.EnginePlan = describeEngine(s, p.Backend)
	p.ExcludeTools, p.OnlyTools, p.GeminiFiles, p.Bashrc = s.ExcludeTools, s.OnlyTools, from.Files, from.Bashrc
	p.Warnings = listed(slices.Concat(from.Warnings, p.Warnings))
	p.Notes = listed(slices.Concat(from.Warnings, from.Notes, p.Notes))
}

// unconfinedPlan is the plan when Gemini's settings turn the sandbox off.
func unconfinedPlan(s *config.Loaded) *Plan {
	said := slices.Concat([]string{noSandboxWarning}, s.FromGemini.Warnings)
	return &Plan{
		Backend: "none", Tier: "none", Profile: "none", Workspace: s.Workspace, Net: "open",
		Files: []FileRule{{"/", "write", "no sandbox"}}, Hosts: listed(nil), Routes: listed(nil), Secrets: listed(nil),
		Hide: listed(nil), Sockets: listed(nil), DroppedEnv: listed(nil), Limits: listed(nil),
		ConfigFiles: listed(s.Files), GeminiFiles: s.FromGemini.Files, Warnings: said, Notes: said,
	}
}
