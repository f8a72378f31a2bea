package broker

import (
	"encoding/hex"
	"net/http"
	"path"
	"slices"
	"strings"
)

// maxSpellings bounds the work that one contrived request can cause.
const maxSpellings = 32

// A reading is one way in which a server may understand a request. Servers
// differ, and the request goes on as it was written, so all of them are judged.
type reading struct {
	method, path string
	query        []parameter
}

type parameter struct {
	name, value string
	bare        bool // it had no "="
}

// readings returns nil for a request that has too many.
func readings(r *http.Request) []reading {
	methods, paths := methodsOf(r), pathsOf(r.URL.EscapedPath())
	if len(methods)*len(paths) > maxSpellings {
		return nil
	}
	queries := [][]parameter{parseQuery(r.URL.RawQuery, "&")}
	if strings.Contains(r.URL.RawQuery, ";") {
		queries = append(queries, parseQuery(r.URL.RawQuery, "&;"))
	}
	var all []reading
	for _, method := range methods {
		for _, p := range paths {
			for _, query := range queries {
				all = append(all, reading{method, p, query})
			}
		}
	}
	return all
}

// methodsOf returns the method and every override of it.
func methodsOf(r *http.Request) []string {
	methods := []string{r.Method}
	for name, values := range r.Header {
		switch foldHeader(name) {
		case "x-http-method-override", "x-http-method", "x-method-override":
			methods = append(methods, listItems(values)...)
		}
	}
	for _, p := range parseQuery(r.URL.RawQuery, "&;") {
		if p.name == "_method" || p.name == "$httpMethod" {
			methods = append(methods, p.value)
		}
	}
	for i, method := range methods {
		methods[i] = strings.ToUpper(strings.TrimSpace(method))
	}
	return slices.Compact(slices.Sorted(slices.Values(methods)))
}

// pathsOf applies, in every order, the steps that servers take with a path. It
// returns nil if they lead to too many.
func pathsOf(escaped string) []string {
	spellings := []string{escaped}
	var paths []string
	for i := 0; i < len(spellings); i++ {
		p := spellings[i]
		beforeNUL, _, _ := strings.Cut(p, "\x00")
		for _, next := range []string{unescape(p), path.Clean(p), strings.ReplaceAll(p, `\`, "/"), dropParameters(p), beforeNUL} {
			if !slices.Contains(spellings, next) {
				spellings = append(spellings, next)
			}
		}
		if len(spellings) > maxSpellings {
			return nil
		}
		segments := slices.DeleteFunc(strings.Split(unescape(p), "/"), func(s string) bool { return s == "" || s == "." })
		paths = append(paths, "/"+strings.Join(segments, "/"), path.Clean(unescape(p)))
	}
	return slices.Compact(slices.Sorted(slices.Values(paths)))
}

// dropParameters reads /a;x/b as /a/b, as servlet containers do.
func dropParameters(p string) string {
	segments := strings.Split(p, "/")
	for i, s := range segments {
		segments[i], _, _ = strings.Cut(s, ";")
	}
	return strings.Join(segments, "/")
}

// parseQuery keeps the malformed pairs that url.ParseQuery would drop unjudged.
func parseQuery(query, separators string) []parameter {
	var all []parameter
	for pair := range strings.FieldsFuncSeq(query, func(r rune) bool { return strings.ContainsRune(separators, r) }) {
		name, value, found := strings.Cut(strings.ReplaceAll(pair, "+", " "), "=")
		all = append(all, parameter{unescape(name), unescape(value), !found})
	}
	return all
}

// unescape decodes each well-formed %XX and keeps the rest.
func unescape(s string) string {
	out := make([]byte, 0, len(s))
	for i := 0; i < len(s); i++ {
		if s[i] == '%' && i+2 < len(s) {
			if decoded, err := hex.AppendDecode(out, []byte(s[i+1:i+3])); err == nil {
				out, i = decoded, i+2
				continue
			}
		}
		out = append(out, s[i])
	}
	return string(out)
}
