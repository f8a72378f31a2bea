package broker

import (
	"errors"
	"io"
	"maps"
	"net/http"
)

// relay streams a response to the client. It returns an error only if nothing has been written.
func (s *session) relay(w http.ResponseWriter, r *http.Request, response *http.Response) error {
	h, body := endToEnd(response.Header), io.Reader(response.Body)
	hasBody := r.Method != http.MethodHead && response.ContentLength != 0 &&
		response.StatusCode != http.StatusNotModified
	if s.scrubs() && hasBody {
		var err error
		if body, err = decode(response, h); err != nil {
			return err
		}
	}
	h.Del("Alt-Svc") // it would lead the client away from the broker
	if len(response.Trailer) > 0 {
		h.Del("Content-Length") // HTTP/1 has trailers only after chunks
	}
	w.Header()["Content-Type"] = nil // or net/http guesses one
	maps.Copy(w.Header(), s.forms.scrubHeader(h))
	w.WriteHeader(response.StatusCode)
	// A gRPC error is headers that end the stream, so those are not sent ahead.
	if hasBody && s.stream(w, body) != nil {
		// The client must not take a cut response for a whole one.
		panic(http.ErrAbortHandler)
	}
	for name, values := range s.forms.scrubHeader(response.Trailer) {
		w.Header()[http.TrailerPrefix+name] = values
	}
	return nil
}

func (s *session) stream(w http.ResponseWriter, body io.Reader) error {
	control, scrub := http.NewResponseController(w), scrubber{forms: s.forms}
	buffer := make([]byte, 32<<10)
	for last := false; ; {
		if err := control.Flush(); err != nil || last {
			return err
		}
		n, readErr := body.Read(buffer)
		last = errors.Is(readErr, io.EOF)
		if out := scrub.next(buffer[:n], last); len(out) > 0 {
			if _, err := w.Write(out); err != nil {
				return err
			}
		}
		if readErr != nil && !last {
			return errors.Join(readErr, control.Flush())
		}
	}
}
