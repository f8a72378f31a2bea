// Package netrules reads the rules on what may be sent to a host: secrets, and
// requests by method and path. The broker enforces them.
package netrules

import (
	"errors"
	"fmt"
	"strings"

	"github.com/cordon-sandbox/cordon/internal/base/hint"
	"github.com/cordon-sandbox/cordon/internal/policy/hosts"
)

// A Secret is a value that only one host may receive.
type Secret struct {
	Name   string
	Host   hosts.Rule
	Plain  bool   // given as http://HOST, so it may travel in clear
	Header string // an extra key header, or ""
	Value  string
}

// ParseSecret reads NAME@HOST[:PORT] or NAME@URL. Its errors quote only what
// cannot be a value pasted by mistake.
func ParseSecret(text string) (Secret, error) {
	const fix = "write NAME@HOST, such as GITHUB_TOKEN@api.github.com, with the value in the variable NAME"
	name, host, found := strings.Cut(strings.TrimSpace(text), "@")
	if before, _, pasted := strings.Cut(name, "="); pasted && isVariable(before) {
		return Secret{}, hint.Wrap(fmt.Errorf("secret %s is given with a value", before), fix)
	}
	switch {
	case !isVariable(name):
		return Secret{}, hint.Wrap(errors.New("a secret does not start with the name of a variable"), fix)
	case !found && name != strings.ToUpper(name):
		return Secret{}, hint.Wrap(errors.New("a secret names no host"), fix)
	case host == "":
		return Secret{}, hint.Wrap(fmt.Errorf("secret %s names no host", name), fix)
	case strings.Contains(host, "@"):
		return Secret{}, hint.Wrap(fmt.Errorf("the host of secret %s has a user name or password", name), fix)
	}
	scheme, rest, isURL := strings.Cut(host, "://")
	if isURL {
		if !isHTTP(scheme) {
			return Secret{}, hint.Wrap(fmt.Errorf("the URL of secret %s is neither https nor http", name), fix)
		}
		if end := strings.IndexAny(rest, "/?#"); end >= 0 {
			host = scheme + "://" + rest[:end]
		}
	}
	rule, err := hosts.ParseRule(host)
	if err != nil {
		return Secret{}, withFix(fmt.Errorf("secret %s: %w", name, err), fix)
	}
	return Secret{Name: name, Host: rule, Plain: isURL && strings.EqualFold(scheme, "http")}, nil
}

// Placeholder returns what the variable of a secret holds inside the sandbox.
func Placeholder(name string) string { return "cordon-placeholder-" + name }

// String leaves the value out, so that printing a Secret is safe.
func (s Secret) String() string { return s.Name + "@" + s.Host.String() }

// withFix adds fix unless err has a more exact one.
func withFix(err error, fix string) error {
	if hinted := new(hint.Error); errors.As(err, &hinted) {
		return err
	}
	return hint.Wrap(err, fix)
}

func isHTTP(scheme string) bool {
	return strings.EqualFold(scheme, "http") || strings.EqualFold(scheme, "https")
}

func isVariable(s string) bool { return MadeOf(s, "_") && (s[0] < '0' || s[0] > '9') }

// MadeOf reports whether s is one or more ASCII letters, digits and extras.
func MadeOf(s, extras string) bool {
	return s != "" && !strings.ContainsFunc(s, func(r rune) bool {
		return (r < 'a' || r > 'z') && (r < 'A' || r > 'Z') && (r < '0' || r > '9') && !strings.ContainsRune(extras, r)
	})
}
