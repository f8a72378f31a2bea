package config

import (
	"slices"
	"strings"
	"unicode"
)

// Backends lists the values of the backend setting.
func Backends() []string {
	return []string{"native", "seatbelt", "docker", "podman", "runsc", "lxc", "microvm", "kube"}
}

func engineKeys() []Key {
	return grouped("Backends",
		choice(Key{Name: "backend", Flag: "backend",
			Help: "the `KIND` of isolation: native, seatbelt, docker, podman, runsc, lxc, microvm or kube"},
			func(s *Settings) *string { return &s.Backend }, Backends()),
		text(Key{Name: "image", Flag: "image", backends: HasImage,
			Help: "the `IMAGE` to start from; for lxc, the running container"},
			func(s *Settings) *string { return &s.Image }, Place.image),
		text(Key{Name: "dockerfile", Flag: "dockerfile", backends: IsContainer,
			Help: "build the image from `FILE`, again whenever that changes"},
			func(s *Settings) *string { return &s.Dockerfile }, Place.writable),
		text(Key{Name: "engine", Flag: "engine", backends: containersAnd("lxc", "kube"),
			Help: "a Docker-compatible `COMMAND` for the docker and runsc backends; for lxc and kube, their client"},
			func(s *Settings) *string { return &s.Engine }, Place.program),
		list(Key{Name: "engine_flags", Flag: "engine-flag", backends: containersAnd("lxc", "kube"), separator: "\n",
			Help: "pass one more `ARGUMENT` to the engine, as it starts the sandbox"},
			func(s *Settings) *[]string { return &s.EngineFlags },
			func(_ Place, flag string) (string, error) { return flag, nil }),
		toggle(Key{Name: "image_user", Flag: "image-user", backends: containersAnd("kube"), widens: true,
			Help: "run as the image's user, not with your own ids"},
			func(s *Settings) *bool { return &s.ImageUser }),
		text(Key{Name: "seatbelt_profile", Flag: "seatbelt-profile", backends: only("seatbelt"),
			Help: "use the Seatbelt rules in `FILE` in place of the profile's"},
			func(s *Settings) *string { return &s.SeatbeltProfile }, Place.writable),
		text(Key{Name: "namespace", Flag: "namespace", backends: only("kube"),
			Help: "make the pod in the Kubernetes namespace `NAME` (default: the context's)"},
			func(s *Settings) *string { return &s.Namespace }, Place.objectName),
		text(Key{Name: "runtime_class", Flag: "runtime-class", backends: only("kube"),
			Help: "run the pod under the RuntimeClass `NAME`, such as gvisor or kata"},
			func(s *Settings) *string { return &s.RuntimeClass }, Place.objectName),
	)
}

func only(backend string) func(string) bool { return func(name string) bool { return name == backend } }

func containersAnd(others ...string) func(string) bool {
	return func(name string) bool { return IsContainer(name) || slices.Contains(others, name) }
}

// objectName takes any letter case, since Kubernetes has only one.
func (Place) objectName(text string) (string, error) {
	name := strings.ToLower(strings.TrimSpace(text))
	if name == "" || strings.Trim(name, "abcdefghijklmnopqrstuvwxyz0123456789.-") != "" ||
		strings.Trim(name, ".-") != name {
		return "", badValue(text, "a name in Kubernetes", "use letters, digits and dashes")
	}
	return name, nil
}

// image keeps a name from being read as an engine's flag. A path becomes absolute.
func (p Place) image(text string) (string, error) {
	switch text = strings.TrimSpace(text); {
	case strings.HasPrefix(text, "/"), strings.HasPrefix(text, "."), strings.HasPrefix(text, "~"):
		return p.writable(text)
	case text == "" || text[0] == '-',
		strings.ContainsFunc(text, func(r rune) bool { return unicode.IsSpace(r) || unicode.IsControl(r) }):
		return "", badValue(text, "an image's name", "write it like debian:12")
	}
	return text, nil
}
