package broker

import (
	"net/http"
	"slices"
	"strings"
)

const maxHeader = 64 << 10

func headerSize(r *http.Request) int {
	size := len(r.Method) + len(r.RequestURI) + len(r.Host)
	for name, values := range r.Header {
		for _, value := range values {
			size += len(name) + len(": \r\n") + len(value)
		}
	}
	return size
}

// foldHeader spells a name as CGI-style servers see it, to which "_" is "-".
func foldHeader(name string) string { return strings.ReplaceAll(strings.ToLower(name), "_", "-") }

func listItems(values []string) []string {
	return strings.FieldsFunc(strings.ToLower(strings.Join(values, ",")), func(r rune) bool {
		return r == ',' || r == ' ' || r == '\t'
	})
}

func isHopHeader(name string) bool {
	switch foldHeader(name) {
	case "connection", "proxy-connection", "keep-alive", "proxy-authenticate", "proxy-authorization",
		"te", "trailer", "transfer-encoding", "upgrade", "http2-settings":
		return true
	}
	return false
}

// isRoutingHeader reports whether a server may believe name over the host and path that were judged.
func isRoutingHeader(name string) bool {
	switch foldHeader(name) {
	case "host", "forwarded", "x-forwarded-host", "x-original-url", "x-rewrite-url":
		return true
	}
	return false
}

func isReservedHeader(name string) bool {
	return isHopHeader(name) || isRoutingHeader(name) || foldHeader(name) == "content-length"
}

// endToEnd copies the headers that are not about one connection.
func endToEnd(h http.Header) http.Header {
	named := listItems(h["Connection"])
	out := make(http.Header, len(h))
	for name, values := range h {
		if !isHopHeader(name) && !slices.Contains(named, strings.ToLower(name)) {
			out[name] = slices.Clone(values)
		}
	}
	return out
}
