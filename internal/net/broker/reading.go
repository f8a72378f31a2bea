package broker

import (
	"net/http"
	"path"
	"slices"
	"strings"

	"github.com/cordon-sandbox/cordon/internal/policy/netrules"
)

// maxSpellings bounds the work that one contrived request can cause.
const maxSpellings = 32

// readings returns nil for a request that has too many.
func readings(r *http.Request) []netrules.Reading {
	methods, paths := methodsOf(r), pathsOf(r.URL.EscapedPath())
	if len(methods)*len(paths) > maxSpellings {
		return nil
	}
	queries := [][]netrules.Parameter{netrules.ParseQuery(r.URL.RawQuery, "&")}
	if strings.Contains(r.URL.RawQuery, ";") {
		queries = append(queries, netrules.ParseQuery(r.URL.RawQuery, "&;"))
	}
	var all []netrules.Reading
	for _, method := range methods {
		for _, p := range paths {
			for _, query := range queries {
				all = append(all, netrules.Reading{Method: method, Path: p, Query: query})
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
	for _, p := range netrules.ParseQuery(r.URL.RawQuery, "&;") {
		if p.Name == "_method" || p.Name == "$httpMethod" {
			methods = append(methods, p.Value)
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
		variants := []string{
			netrules.Unescape(p), path.Clean(p), strings.ReplaceAll(p, `\`, "/"), dropParameters(p), beforeNUL,
		}
		for _, next := range variants {
			if !slices.Contains(spellings, next) {
				spellings = append(spellings, next)
			}
		}
		if len(spellings) > maxSpellings {
			return nil
		}
		segments := slices.DeleteFunc(strings.Split(netrules.Unescape(p), "/"), func(s string) bool {
			return s == "" || s == "."
		})
		paths = append(paths, "/"+strings.Join(segments, "/"), path.Clean(netrules.Unescape(p)))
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
