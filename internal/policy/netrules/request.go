package netrules

import (
	"errors"
	"fmt"
	"net/url"
	"path"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/cordon-sandbox/cordon/internal/policy/hosts"
)

// A RequestRule picks out requests to a host by method, path and query.
type RequestRule struct {
	methods []string // "*" is any
	host    hosts.Rule
	path    string      // a decoded glob, or "" for any
	query   []Parameter // the values are globs
	tail    string      // the path and query as they were written
}

// ParseRequestRule reads "METHOD[,METHOD] HOST[:PORT][/path glob][?query]".
func ParseRequestRule(text string) (RequestRule, error) {
	r, err := parseRequestRule(text)
	if err != nil {
		return RequestRule{}, withFix(fmt.Errorf("request rule %q: %w", text, err),
			"write 'METHOD[,METHOD] HOST[:PORT][/path][?query]', such as 'GET,HEAD api.github.com/repos/**'")
	}
	return r, nil
}

func parseRequestRule(text string) (r RequestRule, err error) {
	fields := strings.Fields(text)
	if len(fields) < 2 {
		return r, errors.New("it needs a method and a host")
	}
	for method := range strings.SplitSeq(strings.Join(fields[:len(fields)-1], " "), ",") {
		if method = strings.TrimSpace(method); method != "*" && !MadeOf(method, "-") {
			return r, fmt.Errorf("%q is not a method", method)
		}
		r.methods = append(r.methods, strings.ToUpper(method))
	}
	host, prefix := fields[len(fields)-1], ""
	if scheme, rest, ok := strings.Cut(host, "://"); ok && isHTTP(scheme) {
		host, prefix = rest, scheme+"://"
	}
	if i := strings.IndexAny(host, "/?"); i >= 0 {
		host, r.tail = host[:i], host[i:]
	}
	if r.host, err = hosts.ParseRule(prefix + host); err != nil {
		return r, err
	}
	glob, query, _ := strings.Cut(r.tail, "?")
	if glob != "" {
		if glob, err = url.PathUnescape(glob); err != nil {
			return r, err
		}
		if r.path = path.Clean(glob); !doublestar.ValidatePattern(r.path) {
			return r, fmt.Errorf("%q is not a glob", glob)
		}
	}
	r.query = ParseQuery(query, "&")
	for i, p := range r.query {
		if p.Name == "" || !doublestar.ValidatePattern(p.Value) {
			return r, fmt.Errorf("%q is not a list of NAME=GLOB", query)
		}
		if p.Bare {
			r.query[i].Value = "*"
		}
	}
	return r, nil
}

// Host returns the hosts that the rule is about.
func (r RequestRule) Host() hosts.Rule { return r.host }

func (r RequestRule) String() string {
	return strings.Join(r.methods, ",") + " " + r.host.String() + r.tail
}

// Allows matches strictly: case counts, and each value of a repeated parameter must fit.
func (r RequestRule) Allows(v Reading) bool {
	if !r.hasMethod(v.Method) || r.path != "" && !doublestar.MatchUnvalidated(r.path, v.Path) {
		return false
	}
	for _, want := range r.query {
		found := false
		for _, p := range v.Query {
			if p.Name == want.Name {
				if found = matchValue(want.Value, p.Value); !found {
					return false
				}
			}
		}
		if !found {
			return false
		}
	}
	return true
}

// Denies matches loosely: in any case, and on any value of a repeated parameter.
func (r RequestRule) Denies(v Reading) bool {
	if !r.hasMethod(v.Method) ||
		r.path != "" && !doublestar.MatchUnvalidated(strings.ToLower(r.path), strings.ToLower(v.Path)) {
		return false
	}
	for _, want := range r.query {
		if !slices.ContainsFunc(v.Query, func(p Parameter) bool {
			return strings.EqualFold(p.Name, want.Name) &&
				matchValue(strings.ToLower(want.Value), strings.ToLower(p.Value))
		}) {
			return false
		}
	}
	return true
}

func (r RequestRule) hasMethod(method string) bool {
	return slices.Contains(r.methods, "*") || slices.Contains(r.methods, method)
}

// matchValue is a glob match in which * also crosses a slash.
func matchValue(glob, value string) bool {
	return doublestar.MatchUnvalidated(strings.ReplaceAll(glob, "/", "\x00"), strings.ReplaceAll(value, "/", "\x00"))
}
