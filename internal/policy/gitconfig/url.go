package gitconfig

import (
	"net/url"
	"strings"
)

// ordinaryURL reports whether git reaches address by one of its own transports.
// Anything else names a program: git-remote-X for "X::" and for "X://".
func ordinaryURL(address string) bool {
	if !isArgument(address) {
		return false
	}
	prefix, rest, hasColon := strings.Cut(address, ":")
	switch {
	case !hasColon, strings.Contains(prefix, "/"):
		return true // a local path
	case strings.HasPrefix(rest, "//"):
		return ordinarySchemeURL(prefix, rest[len("//"):])
	}

	// The form of scp, where brackets may enclose the colons of an IPv6 address.
	host, path := prefix, rest
	if strings.Contains(prefix, "[") {
		host, path, _ = strings.Cut(address, "]:")
	}
	return ordinaryHost(host) && isArgument(path) && path[0] != ':' && !strings.Contains(path, "@[")
}

func ordinarySchemeURL(scheme, rest string) bool {
	// Git decodes before it hands the parts to ssh or a credential helper.
	decoded, err := url.PathUnescape(rest)
	if err != nil || !isText(decoded) {
		return false
	}
	switch scheme {
	case "file":
		return true
	case "http", "https":
		authority, _, _ := strings.Cut(rest, "/")
		return ordinaryHost(authority[strings.LastIndexByte(authority, '@')+1:])
	case "ssh", "git", "git+ssh", "ssh+git":
		// Git looks for "@[" in the whole URL, and takes what precedes for a user.
		authority, path, _ := strings.Cut(decoded, "/")
		return ordinaryHost(authority) && !strings.Contains(path, "@[")
	}
	return false
}

// ordinaryHost checks [user@]host[:port]. The user's ssh config may paste these
// into a shell line, so they must hold neither shell syntax nor an option.
func ordinaryHost(authority string) bool {
	parts := strings.FieldsFunc(authority, func(r rune) bool { return strings.ContainsRune("@:[]", r) })
	for _, part := range parts {
		if part[0] == '-' || !consistsOf(part, ".-_+") {
			return false
		}
	}
	return len(parts) > 0
}
