package broker

import (
	"compress/gzip"
	"compress/zlib"
	"errors"
	"io"
	"net/http"
	"slices"
)

// limitEncodings asks only for what decode can read.
func limitEncodings(h http.Header) {
	encoding := "identity"
	if h["Range"] == nil && slices.Contains(listItems(h["Accept-Encoding"]), "gzip") {
		encoding = "gzip"
	}
	h.Set("Accept-Encoding", encoding)
}

// decode returns the uncompressed body of a response, and makes h describe that.
func decode(response *http.Response, h http.Header) (io.Reader, error) {
	encodings := slices.DeleteFunc(listItems(response.Header["Content-Encoding"]), func(e string) bool {
		return e == "identity"
	})
	if len(encodings) == 0 {
		return response.Body, nil
	}
	if len(encodings) > 1 || response.StatusCode == http.StatusPartialContent ||
		!slices.Contains([]string{"gzip", "x-gzip", "deflate"}, encodings[0]) {
		return nil, errors.New("the response is compressed in a way that cannot be checked for secrets")
	}
	h.Del("Content-Encoding")
	h.Del("Content-Length")
	return &inflater{source: response.Body, zlib: encodings[0] == "deflate"}, nil
}

// An inflater starts on the first Read, so that headers do not wait for the body.
type inflater struct {
	source, reader io.Reader
	zlib           bool
}

func (f *inflater) Read(p []byte) (n int, err error) {
	switch {
	case f.reader != nil:
	case f.zlib:
		f.reader, err = zlib.NewReader(f.source)
	default:
		f.reader, err = gzip.NewReader(f.source)
	}
	if err != nil {
		f.reader = nil
		return 0, err
	}
	return f.reader.Read(p)
}
