package broker

import (
	"net/http"
	"slices"
	"strings"
)

// A scrubber masks values in a stream. The mask is as long as what it hides,
// so Content-Length and any framing inside the body stay true.
type scrubber struct {
	forms   *forms
	held    []byte // could still begin a match
	covered int    // how many held bytes belong to a match that began earlier
}

// next returns what may be passed on after chunk, which it may overwrite.
// With last set, nothing is held back.
func (s *scrubber) next(chunk []byte, last bool) []byte {
	f, data := s.forms, chunk
	if len(f.texts) == 0 {
		return chunk
	}
	if len(s.held) > 0 {
		data = slices.Concat(s.held, chunk)
	}
	i, covered := 0, s.covered
	for ; i < len(data); i++ {
		if f.first[data[i]] && (i+1 == len(data) || f.second[data[i+1]]) {
			n, open := f.match(data[i:])
			if open && !last {
				break
			}
			covered = max(covered, i+n)
		}
		if i < covered {
			data[i] = '*'
		}
	}
	s.held, s.covered = append(s.held[:0], data[i:]...), max(covered-i, 0)
	return data[:i]
}

func (f *forms) scrub(text string) string {
	return string((&scrubber{forms: f}).next([]byte(text), true))
}

// scrubHeader masks the values of h, and drops a header whose name holds a
// secret. Names have lost their case by now.
func (f *forms) scrubHeader(h http.Header) http.Header {
	for name, values := range h {
		lower := strings.ToLower(name)
		if slices.ContainsFunc(f.texts, func(text string) bool {
			return len(text) <= len(lower) && strings.Contains(lower, strings.ToLower(text))
		}) {
			delete(h, name)
		}
		for i, value := range values {
			values[i] = f.scrub(value)
		}
	}
	return h
}
