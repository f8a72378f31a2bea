package sbpl

import "testing"

const sample = `(version 1) ; a comment with a (
(deny default)
(define inside (require-all (subpath (param "DIR")) (require-not (regex #"\.key$"))))
(allow file-write* inside)
(deny file-write-unlink (literal (string-append (param "DIR") "/\"kept\"")))
(allow file-write* (regex (string-append "^" (regex-quote (param "DIR")) "/\"")))
(allow network-outbound (remote tcp "localhost:80"))`

func TestEvaluates(t *testing.T) {
	p, err := Compile(sample, []string{"DIR=/a=b+"})
	if err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct {
		Request
		specific, last bool
	}{
		{Request{Operation: "file-write-data", Path: "/a=b+/x"}, true, true},
		{Request{Operation: "file-write-data", Path: "/a=b+x"}, false, false},
		{Request{Operation: "file-write-data", Path: "/a=b+/x.key"}, false, false},
		{Request{Operation: "file-write-data", Path: `/a=bb/"`}, false, false},
		{Request{Operation: "file-read-data", Path: "/a=b+/x"}, false, false},
		{Request{Operation: "file-write-unlink", Path: `/a=b+/"kept"`}, false, true},
		{Request{Operation: "network-outbound", Remote: "localhost:80"}, true, true},
		{Request{Operation: "network-outbound", Remote: "other:80"}, false, false},
	} {
		if p.Allows(c.Request) != c.specific || p.LastAllows(c.Request) != c.last {
			t.Errorf("%+v is decided otherwise", c)
		}
	}
}

func TestRefusesWhatItDoesNotKnow(t *testing.T) {
	for _, text := range []string{
		"(", ")", `"`, "(allow)", "(allow file-wrote)", "(allow signal (tarjet self))", "(allow signal (require-any))",
		`(allow file-read* (subpath (param "ABSENT")))`, `(allow file-read* (regex #"(?:a)"))`, `(allow network* (remote ip "example:1"))`,
	} {
		if _, err := Compile("(version 1)"+text, nil); err == nil {
			t.Errorf("%s was accepted", text)
		}
	}
}

func FuzzCompile(f *testing.F) {
	f.Add(sample, "/a/x")
	f.Fuzz(func(t *testing.T, text, path string) {
		p, err := Compile(text, []string{"DIR=/a"})
		if err != nil {
			return
		}
		closed, err := Compile(text+"\n(deny file-write-data (subpath \"/\"))", []string{"DIR=/a"})
		request := Request{Operation: "file-write-data", Path: "/" + path}
		if p.Allows(request); p.defined[request.Operation] == nil && (err != nil || closed.Allows(request) || closed.LastAllows(request)) {
			t.Fatalf("a last rule did not hold: %v", err)
		}
	})
}
