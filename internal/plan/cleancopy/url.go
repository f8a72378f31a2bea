package cleancopy

import (
	"strconv"
	"strings"
)

// StripURLCredentials removes the user and password from each URL in value, and
// from a proxy written as user:password@host:port. A lone user may be a token,
// so it stays only in an ssh URL.
func StripURLCredentials(value string) string {
	if !strings.Contains(value, "@") {
		return value
	}
	parts := strings.Split(value, "://")
	if len(parts) == 1 {
		return stripProxyCredentials(value)
	}
	for i := len(parts) - 1; i > 0; i-- {
		userinfo, ok := leadingUserinfo(parts[i])
		scheme := strings.ToLower(parts[i-1])
		overSSH := strings.HasSuffix(scheme, "ssh") || strings.HasSuffix(scheme, "ssh+git")
		if ok && (!overSSH || strings.Contains(userinfo, ":")) {
			parts[i] = parts[i][len(userinfo)+len("@"):]
		}
	}
	return strings.Join(parts, "://")
}

// leadingUserinfo returns what precedes the host in the text that follows "://".
func leadingUserinfo(text string) (string, bool) {
	if end := strings.IndexAny(text, " \t\r\n\""); end >= 0 {
		text = text[:end]
	}
	authority, _, _ := strings.Cut(text, "/")
	at := strings.LastIndexByte(authority, '@')
	if at < 0 && strings.Contains(authority, ":") && !strings.HasSuffix(authority, "]") && !endsInPort(authority) {
		at = strings.IndexByte(text, '@') // a password with an unescaped slash
	}
	return text[:max(at, 0)], at >= 0
}

func stripProxyCredentials(value string) string {
	at := strings.LastIndexByte(value, '@')
	userinfo, address := value[:at], value[at+1:]
	if strings.Contains(userinfo, ":") && !strings.ContainsAny(value, " =") &&
		endsInPort(strings.TrimSuffix(address, "/")) {
		return address
	}
	return value
}

func endsInPort(address string) bool {
	colon := strings.LastIndexByte(address, ':')
	_, err := strconv.ParseUint(address[colon+1:], 10, 16)
	return colon >= 0 && err == nil
}
